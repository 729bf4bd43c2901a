package peer

import java.math.BigDecimal
import java.util.HexFormat

import scala.collection.immutable.ListMap
import scala.jdk.CollectionConverters._

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.NdData
import org.tensorflow.ndarray._
import org.tensorflow.ndarray.buffer.DataBuffers

/** Builds and describes arrays through the public API alone. tests/support/specs.py has the notation. */
object Specs {
  private def items(node: JsonNode) = node.elements.asScala.toVector
  private def longs(node: JsonNode) = items(node).map(_.asLong).toArray
  private def jmap(entries: (String, Any)*) = ListMap(entries: _*).asJava

  private def elements(dtype: String, values: Array[Long], shape: Shape): NdArray[_] = dtype match {
    case "bool" => NdArrays.wrap(shape, DataBuffers.of(values.map(_ != 0): _*))
    case "int8" | "uint8" => NdArrays.wrap(shape, DataBuffers.of(values.map(_.toByte): _*))
    case "int16" | "uint16" | "float16" | "bfloat16" =>
      NdArrays.wrap(shape, DataBuffers.of(values.map(_.toShort): _*))
    case "int32" | "uint32" => NdArrays.wrap(shape, DataBuffers.of(values.map(_.toInt): _*))
    case "float32" =>
      NdArrays.wrap(
        shape,
        DataBuffers.of(values.map(v => java.lang.Float.intBitsToFloat(v.toInt)): _*)
      )
    case "float64" =>
      NdArrays.wrap(shape, DataBuffers.of(values.map(java.lang.Double.longBitsToDouble): _*))
    case _ => NdArrays.wrap(shape, DataBuffers.of(values: _*))
  }

  private def objects[T <: AnyRef](shape: Shape, values: Array[T]) =
    NdArrays.wrap(shape, DataBuffers.of[T](values, false, false))

  def build(spec: JsonNode): NdData = {
    def shape = Shape.of(longs(spec.get("shape")): _*)
    def dtype = spec.get("dtype").asText
    def values = items(spec.get("values")).toArray
    val data = spec.get("kind").asText match {
      case "dense" if dtype.startsWith("decimal") =>
        val scale = dtype.dropWhile(_ != ',').filter(_.isDigit).toInt
        NdData.of(objects(shape, values.map(v => new BigDecimal(v.bigIntegerValue, scale))), dtype)
      case "dense" => NdData.of(elements(dtype, values.map(_.asLong), shape), dtype)
      case "sparse" =>
        val flat = items(spec.get("at")).flatMap(longs(_))
        val at = NdArrays.wrap(
          Shape.of(values.length.toLong, shape.numDimensions.toLong),
          DataBuffers.of(flat: _*)
        )
        val array = elements(dtype, values.map(_.asLong), Shape.of(values.length.toLong)) match {
          case v: DoubleNdArray => NdArrays.sparseOf(at, v, shape)
          case v: FloatNdArray => NdArrays.sparseOf(at, v, shape)
          case v: LongNdArray => NdArrays.sparseOf(at, v, shape)
          case v: IntNdArray => NdArrays.sparseOf(at, v, shape)
          case v: ShortNdArray => NdArrays.sparseOf(at, v, shape)
          case v: ByteNdArray => NdArrays.sparseOf(at, v, shape)
          case v => NdArrays.sparseOf(at, v.asInstanceOf[BooleanNdArray], shape)
        }
        NdData.of(array, dtype)
      case "text" => NdData.of(objects(shape, values.map(_.asText)))
      case "bytes" =>
        NdData.of(objects(shape, values.map(v => HexFormat.of.parseHex(v.asText))), "bytes")
      case "list" =>
        NdData.ragged(NdArrays.vectorOf(longs(spec.get("offsets")): _*), build(spec.get("item")))
      case "fields" =>
        NdData.of(
          ListMap.from(items(spec.get("fields")).map(f => f.get(0).asText -> build(f.get(1))))
        )
      case _ => NdData.of(items(spec.get("items")).map(build))
    }
    if (!spec.has("valid")) data
    else NdData.masked(data, NdArrays.vectorOf(items(spec.get("valid")).map(_.asBoolean): _*))
  }

  private def flat(array: NdArray[_]): Vector[Any] =
    array.shape.asArray.toVector
      .foldLeft(Vector(Vector.empty[Long]))((all, n) =>
        all.flatMap(at => (0L until n).map(at :+ _))
      )
      .map(at => array.getObject(at: _*))

  private def raw(array: NdArray[_]): java.util.List[Any] = flat(array)
    .map[Any] {
      case flag: Boolean => if (flag) 1 else 0
      case float: Float => java.lang.Float.floatToRawIntBits(float)
      case double: Double => java.lang.Double.doubleToRawLongBits(double)
      case decimal: BigDecimal => decimal.unscaledValue
      case bytes: Array[Byte] => HexFormat.of.formatHex(bytes)
      case other => other
    }
    .asJava

  private def read(data: NdData, sparse: Boolean): NdArray[_] = data.dtype match {
    case "bool" => if (sparse) data.sparseBooleans() else data.booleans()
    case "int8" | "uint8" => if (sparse) data.sparseBytes() else data.bytes()
    case "int16" | "uint16" | "float16" | "bfloat16" =>
      if (sparse) data.sparseShorts() else data.shorts()
    case "int32" | "uint32" => if (sparse) data.sparseInts() else data.ints()
    case "float32" => if (sparse) data.sparseFloats() else data.floats()
    case "float64" => if (sparse) data.sparseDoubles() else data.doubles()
    case "text" => data.strings()
    case "bytes" => data.binaries()
    case decimal if decimal.startsWith("decimal") => data.decimals()
    case _ => if (sparse) data.sparseLongs() else data.longs()
  }

  def describe(masked: NdData): java.util.Map[String, Any] = {
    val data = masked.unmasked()
    def shape = "shape" -> data.shape.asArray
    val entries: Seq[(String, Any)] = data.kind match {
      case "dense" =>
        Seq("kind" -> "dense", "dtype" -> data.dtype, shape, "values" -> raw(read(data, false)))
      case "sparse" =>
        val array = read(data, true).asInstanceOf[SparseNdArray[Any, NdArray[Any]]]
        val at = flat(array.getIndices).grouped(array.rank).map(_.asJava).toVector.asJava
        Seq(
          "kind" -> "sparse",
          "dtype" -> data.dtype,
          shape,
          "at" -> at,
          "values" -> raw(array.getValues)
        )
      case "text" | "bytes" => Seq("kind" -> data.kind, shape, "values" -> raw(read(data, false)))
      case "list" =>
        Seq("kind" -> "list", "offsets" -> raw(data.offsets()), "item" -> describe(data.values()))
      case "sequence" =>
        Seq(
          "kind" -> "sequence",
          "items" -> (0L until data.rows).map(i => describe(data.item(i))).asJava
        )
      case _ =>
        Seq(
          "kind" -> "fields",
          "fields" -> data.names.asScala.map(n => Seq[Any](n, describe(data(n))).asJava).asJava
        )
    }
    val hasRows = scala.util.Try(data.rows).isSuccess
    val valid = if (hasRows) flat(masked.valid()) else Vector.empty
    jmap(entries ++ Option.when(valid.contains(false))("valid" -> valid.asJava): _*)
  }
}
