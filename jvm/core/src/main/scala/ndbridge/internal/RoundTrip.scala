package ndbridge.internal

import ndbridge.{NdData, NdDataset}
import org.tensorflow.ndarray.NdArray

/** The Scala leg of Python's `check_round_trip`: every value passes through an NdArray. */
object RoundTrip {
  private val Rows = 4096L

  def copy(source: String, destination: String): Unit = TaskErrors.send {
    val dataset = NdDataset.open(source)
    val starts = (0L until math.max(dataset.rows, 1) by Rows).iterator
    val slices = starts.map(start => dataset.slice(start, math.min(start + Rows, dataset.rows)))
    NdDataset.write(destination, slices.map(copyThroughNdArrays))
  }

  private def copyThroughNdArrays(column: NdData): NdData = {
    val data = column.unmasked()
    val values = data.kind match {
      case "list" => NdData.ragged(data.offsets(), copyThroughNdArrays(data.values()))
      case "struct" =>
        val fields = new java.util.LinkedHashMap[String, NdData]
        data.names.forEach(name => fields.put(name, copyThroughNdArrays(data(name))))
        NdData.of(fields)
      case kind => NdData.of(asNdArray(data, kind == "sparse"), data.dtype)
    }
    if (NdData.isMasked(column)) NdData.masked(values, column.valid()) else values
  }

  private def asNdArray(data: NdData, sparse: Boolean): NdArray[_] = data.dtype match {
    case "text" | "bytes" => data.binaries()
    case "bool" => if (sparse) data.sparseBooleans() else data.booleans()
    case "int8" | "uint8" => if (sparse) data.sparseBytes() else data.bytes()
    case "int16" | "uint16" | "float16" | "bfloat16" =>
      if (sparse) data.sparseShorts() else data.shorts()
    case "int32" | "uint32" => if (sparse) data.sparseInts() else data.ints()
    case "float32" => if (sparse) data.sparseFloats() else data.floats()
    case "float64" => if (sparse) data.sparseDoubles() else data.doubles()
    case decimal if decimal.startsWith("decimal") => data.decimals()
    case _ => if (sparse) data.sparseLongs() else data.longs()
  }
}
