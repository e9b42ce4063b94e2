"""libtensorflow's C API. It knows nothing of TF.js, and `import tensorflow` is never run."""
