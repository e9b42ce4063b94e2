"""Compiling a graph of TensorFlow's ops into a graph model that stock TF.js runs. It needs protobuf."""
