"""The ops that a model may use: none reads or writes a file, opens a connection or calls host code."""

# Every op of TF.js 4.22 but the three SimpleML ones, which load a model from a path.
_TFJS = """
    Abs Acos Acosh Add AddN AddV2 All Any ArgMax ArgMin Asin Asinh Atan Atan2 Atanh AvgPool AvgPool3D
    BatchMatMul BatchMatMulV2 BatchToSpaceND BiasAdd Bincount BitwiseAnd BroadcastArgs BroadcastTo Cast Ceil
    ClipByValue Complex ComplexAbs Concat ConcatV2 Const Conv1D Conv2D Conv2DBackpropInput Conv3D Cos Cosh
    CropAndResize Cumprod Cumsum DenseBincount DepthToSpace DepthwiseConv2d DepthwiseConv2dNative Dilation2D
    Div DivNoNan Einsum Elu EmptyTensorList EnsureShape Enter Equal Erf EuclideanNorm Exit Exp ExpandDims
    Expm1 FFT FakeQuantWithMinMaxVars Fill Floor FloorDiv FloorMod FusedBatchNorm FusedBatchNormV2
    FusedBatchNormV3 FusedDepthwiseConv2dNative Gather GatherNd GatherV2 Greater GreaterEqual HashTable
    HashTableV2 IFFT IRFFT Identity IdentityN If Imag ImageProjectiveTransformV3 InitializeTable
    InitializeTableV2 IsFinite IsInf IsNan LRN LeakyRelu Less LessEqual LinSpace ListDiff Log Log1p LogSoftmax
    LogicalAnd LogicalNot LogicalOr LookupTableFind LookupTableFindV2 LookupTableImport LookupTableImportV2
    LookupTableSize LookupTableSizeV2 LoopCond LowerBound MatMul MatrixBandPart Max MaxPool MaxPool3D
    MaxPoolWithArgmax Maximum Mean Merge Min Minimum MirrorPad Mod Mul Multinomial Neg NextIteration NoOp
    NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 NotEqual OneHot Ones
    OnesLike Pack Pad PadV2 Placeholder PlaceholderWithDefault Pow Prelu Print Prod RFFT RaggedGather
    RaggedRange RaggedTensorToTensor RandomStandardNormal RandomUniform RandomUniformInt Range Rank Real
    RealDiv Reciprocal Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor Reverse ReverseV2 Round Rsqrt
    ScatterNd Select SelectV2 Selu Shape ShapeN Sigmoid Sign Sin Sinh Size Slice Snapshot Softmax Softplus
    SpaceToBatchND SparseFillEmptyRows SparseReshape SparseSegmentMean SparseSegmentSum SparseToDense Split
    SplitV Sqrt Square SquaredDifference Squeeze StatelessIf StatelessWhile StaticRegexReplace StopGradient
    StridedSlice StringNGrams StringSplit StringToHashBucketFast Sub Sum Switch Tan Tanh TensorArrayCloseV3
    TensorArrayConcatV3 TensorArrayGatherV3 TensorArrayReadV3 TensorArrayScatterV3 TensorArraySizeV3
    TensorArraySplitV3 TensorArrayV3 TensorArrayWriteV3 TensorListConcat TensorListConcatV2
    TensorListFromTensor TensorListGather TensorListGetItem TensorListLength TensorListPopBack
    TensorListPushBack TensorListReserve TensorListResize TensorListScatter TensorListScatterV2
    TensorListSetItem TensorListSplit TensorListStack TensorScatterUpdate Tile TopKV2 Transpose
    TruncatedNormal Unique UniqueV2 Unpack UpperBound Where While Zeros ZerosLike _FusedConv2D _FusedMatMul
"""
_MATH = """
    AccumulateNV2 Angle ApproximateEqual BatchMatMulV3 BesselI0 BesselI0e BesselI1 BesselI1e Betainc BitwiseOr
    BitwiseXor Bucketize Cholesky Conj Cross CumulativeLogsumexp Digamma Eig Erfc Erfinv FFT2D FFT3D
    HistogramFixedWidth IFFT2D IFFT3D IRFFT2D IRFFT3D Igamma Igammac Inv Invert LeftShift Lgamma
    LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse MatrixSolve MatrixSolveLs MatrixSquareRoot
    MatrixTriangularSolve MulNoNan Ndtri NextAfter Polygamma PopulationCount Qr RFFT2D RFFT3D RightShift Rint
    SegmentMax SegmentMaxV2 SegmentMean SegmentMin SegmentMinV2 SegmentProd SegmentProdV2 SegmentSum
    SegmentSumV2 SelfAdjointEigV2 Svd TridiagonalMatMul TridiagonalSolve TruncateDiv TruncateMod
    UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Xdivy Xlog1py Xlogy Zeta
"""
_ARRAYS = """
    BatchToSpace Bitcast BroadcastGradientArgs ConcatOffset ConjugateTranspose DataFormatDimMap
    DataFormatVecPermute DeepCopy Diag DiagPart DynamicPartition DynamicStitch EditDistance Empty Fingerprint
    InvertPermutation MatrixDiag MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3
    MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 NthElement ParallelDynamicStitch ReverseSequence Roll
    SpaceToBatch SpaceToDepth TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub
    TensorStridedSliceUpdate TopK UniqueWithCounts UniqueWithCountsV2 UnravelIndex
"""
_NETWORKS = """
    BatchNormWithGlobalNormalization BiasAddV1 BlockLSTM BlockLSTMV2 CTCBeamSearchDecoder CTCGreedyDecoder
    CTCLoss Conv Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput Dequantize FakeQuantWithMinMaxArgs
    FakeQuantWithMinMaxVarsPerChannel FractionalAvgPool FractionalMaxPool FusedPadConv2D
    FusedResizeAndPadConv2D GRUBlockCell InTopK InTopKV2 L2Loss LSTMBlockCell MaxPoolV2
    QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 QuantizeDownAndShrinkRange
    QuantizeV2 QuantizedAdd QuantizedAvgPool QuantizedBiasAdd QuantizedConcat QuantizedConv2D QuantizedMatMul
    QuantizedMaxPool QuantizedMul QuantizedRelu QuantizedRelu6 QuantizedReshape QuantizedResizeBilinear
    RequantizationRange Requantize SoftmaxCrossEntropyWithLogits Softsign SparseSoftmaxCrossEntropyWithLogits
    _FusedDepthwiseConv2dNative
"""
_GRADIENTS = """
    AvgPoolGrad BiasAddGrad Conv2DBackpropFilter EluGrad LeakyReluGrad MaxPoolGrad ReciprocalGrad Relu6Grad
    ReluGrad RsqrtGrad SeluGrad SigmoidGrad SoftplusGrad SqrtGrad StridedSliceGrad TanhGrad
"""
_IMAGES_AND_SOUND = """
    AdjustContrastv2 AdjustHue AdjustSaturation AudioSpectrogram CombinedNonMaxSuppression DecodeAndCropJpeg
    DecodeBmp DecodeGif DecodeImage DecodeJpeg DecodePng DecodeWav DrawBoundingBoxes DrawBoundingBoxesV2
    EncodeJpeg EncodePng EncodeWav ExtractGlimpse ExtractGlimpseV2 ExtractImagePatches ExtractJpegShape
    ExtractVolumePatches HSVToRGB ImageProjectiveTransformV2 Mfcc NonMaxSuppression
    NonMaxSuppressionWithOverlaps RGBToHSV ResizeArea ResizeBicubic ScaleAndTranslate
"""
_STRINGS = """
    AsString DecodeBase64 DecodeCSV DecodePaddedRaw DecodeRaw EncodeBase64 ParseExample ParseExampleV2
    ParseSequenceExample ParseSequenceExampleV2 ParseSingleExample ReduceJoin RegexFullMatch RegexReplace
    StaticRegexFullMatch StringFormat StringJoin StringLength StringLower StringSplitV2 StringStrip
    StringToHashBucket StringToHashBucketStrong StringToNumber StringUpper Substr UnicodeDecode
    UnicodeDecodeWithOffsets UnicodeEncode UnicodeScript UnicodeTranscode UnsortedSegmentJoin
"""
_SPARSE_AND_RAGGED = """
    DenseToDenseSetOperation DenseToSparseSetOperation RaggedBincount RaggedCross RaggedFillEmptyRows
    RaggedTensorFromVariant RaggedTensorToSparse RaggedTensorToVariant SetSize SparseAdd SparseBincount
    SparseConcat SparseCross SparseCrossHashed SparseCrossV2 SparseDenseCwiseAdd SparseDenseCwiseDiv
    SparseDenseCwiseMul SparseMatMul SparseReduceMax SparseReduceSum SparseReorder
    SparseSegmentMeanWithNumSegments SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments
    SparseSegmentSumWithNumSegments SparseSlice SparseSoftmax SparseSplit SparseTensorDenseAdd
    SparseTensorDenseMatMul SparseToSparseSetOperation
"""
_RANDOM = """
    ParameterizedTruncatedNormal RandomGamma RandomPoissonV2 RandomShuffle StatelessMultinomial
    StatelessRandomGetAlg StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg StatelessRandomNormal
    StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformFullIntV2 StatelessRandomUniformInt
    StatelessRandomUniformIntV2 StatelessRandomUniformV2 StatelessShuffle StatelessTruncatedNormal
    StatelessTruncatedNormalV2
"""
_CONTROL_AND_CONTAINERS = """
    Assert Case CheckNumerics CheckNumericsV2 ControlTrigger FakeParam LookupTableExportV2 LookupTableInsertV2
    LookupTableRemoveV2 MutableDenseHashTableV2 MutableHashTableOfTensorsV2 MutableHashTableV2
    OptionalFromValue OptionalGetValue OptionalHasValue OptionalNone PartitionedCall PlaceholderV2
    PreventGradient StatefulPartitionedCall StatelessCase TensorListConcatLists TensorListElementShape
    TensorListPushBackBatch TensorListScatterIntoExistingList ToBool
"""

TFJS_OPS = frozenset(_TFJS.split())
ALLOWED_OPS = frozenset(
    op
    for family in (
        *(_TFJS, _MATH, _ARRAYS, _NETWORKS, _GRADIENTS, _IMAGES_AND_SOUND),
        *(_STRINGS, _SPARSE_AND_RAGGED, _RANDOM, _CONTROL_AND_CONTAINERS),
    )
    for op in family.split()
)
