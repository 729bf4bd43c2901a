package ndbridge.internal.arrays

import org.tensorflow.ndarray._
import org.tensorflow.ndarray.buffer._

/** All that differs between ndarray's seven primitive array types. */
final class Primitive[T, A <: NdArray[T]](val accessor: String, val dtype: DType)(
    val reads: DType => Boolean,
    val view: (Shape, Dense) => A,
    val sparse: (LongNdArray, A, Shape) => NdArray[T],
    val scratch: Int => (AnyRef, DataBuffer[T]) // an array of this many elements, and its buffer
) {
  def flatAccessor: String = s"to${accessor.capitalize.stripSuffix("s")}Array"
}

object Primitive {
  import BufferViews._

  val doubles = new Primitive[java.lang.Double, DoubleNdArray]("doubles", DType.Float64)(
    _ == DType.Float64,
    (shape, node) => NdArrays.wrap(shape, doubleView(node.data)),
    NdArrays.sparseOf(_, _, _),
    n => on(new Array[Double](n))(DataBuffers.of(_, false, false))
  )

  val floats = new Primitive[java.lang.Float, FloatNdArray]("floats", DType.Float32)(
    dtype => dtype.isFloat && dtype.size <= 4,
    (shape, node) => NdArrays.wrap(shape, floatView(node.data, node.dtype)),
    NdArrays.sparseOf(_, _, _),
    n => on(new Array[Float](n))(DataBuffers.of(_, false, false))
  )

  val longs = new Primitive[java.lang.Long, LongNdArray]("longs", DType.Int64)(
    dtype => !dtype.isFloat && !dtype.isDecimal && dtype.size == 8,
    (shape, node) => NdArrays.wrap(shape, longView(node.data)),
    NdArrays.sparseOf(_, _, _),
    n => on(new Array[Long](n))(DataBuffers.of(_, false, false))
  )

  val ints = new Primitive[java.lang.Integer, IntNdArray]("ints", DType.Int32)(
    dtype => !dtype.isFloat && dtype.size == 4,
    (shape, node) => NdArrays.wrap(shape, intView(node.data)),
    NdArrays.sparseOf(_, _, _),
    n => on(new Array[Int](n))(DataBuffers.of(_, false, false))
  )

  val shorts = new Primitive[java.lang.Short, ShortNdArray]("shorts", DType.Int16)(
    _.size == 2,
    (shape, node) => NdArrays.wrap(shape, shortView(node.data)),
    NdArrays.sparseOf(_, _, _),
    n => on(new Array[Short](n))(DataBuffers.of(_, false, false))
  )

  val bytes = new Primitive[java.lang.Byte, ByteNdArray]("bytes", DType.Int8)(
    dtype => dtype.size == 1 && dtype != DType.Bool,
    (shape, node) => NdArrays.wrap(shape, byteView(node.data)),
    NdArrays.sparseOf(_, _, _),
    n => on(new Array[Byte](n))(DataBuffers.of(_, false, false))
  )

  val booleans = new Primitive[java.lang.Boolean, BooleanNdArray]("booleans", DType.Bool)(
    _ == DType.Bool,
    (shape, node) => NdArrays.wrap(shape, booleanView(node.data)),
    NdArrays.sparseOf(_, _, _),
    n => on(new Array[Boolean](n))(DataBuffers.of(_, false, false))
  )

  val all: Seq[Primitive[_, _]] = Seq(doubles, floats, longs, ints, shorts, bytes, booleans)

  private def on[E, T](array: Array[E])(wrap: Array[E] => DataBuffer[T]) = (array, wrap(array))
}
