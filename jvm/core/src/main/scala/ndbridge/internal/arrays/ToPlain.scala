package ndbridge.internal.arrays

import java.nio.ByteBuffer

import scala.reflect.ClassTag

import ndbridge.internal.Errors._

/** Copies nodes into the JVM's own flat arrays, in row-major order. */
object ToPlain {
  private val BlockBytes = 1 << 16

  def doubles(node: Node): Array[Double] =
    copyElements[Double](readableDense(node, Primitive.doubles))(_.asDoubleBuffer.get(_, _, _))
  def longs(node: Node): Array[Long] =
    copyElements[Long](readableDense(node, Primitive.longs))(_.asLongBuffer.get(_, _, _))
  def ints(node: Node): Array[Int] =
    copyElements[Int](readableDense(node, Primitive.ints))(_.asIntBuffer.get(_, _, _))
  def shorts(node: Node): Array[Short] =
    copyElements[Short](readableDense(node, Primitive.shorts))(_.asShortBuffer.get(_, _, _))
  def bytes(node: Node): Array[Byte] = readableDense(node, Primitive.bytes).data.toArray

  def floats(node: Node): Array[Float] = {
    val dense = readableDense(node, Primitive.floats)
    if (dense.dtype == DType.Float32) copyElements[Float](dense)(_.asFloatBuffer.get(_, _, _))
    else
      copyElements[Float](dense) { (block, out, at, count) =>
        for (i <- 0 until count)
          out(at + i) = Floats.decodeHalf(block.getShort(2 * i).toInt, dense.dtype)
      }
  }

  def booleans(node: Node): Array[Boolean] =
    copyElements[Boolean](readableDense(node, Primitive.booleans)) { (block, out, at, count) =>
      for (i <- 0 until count) out(at + i) = block.get(i) != 0
    }

  private def readableDense(node: Node, as: Primitive[_, _]): Dense = {
    val count = denseElementCount(node)
    if (count > ToNdArray.MaxElements)
      invalid(s"$count elements are too many for one array; slice it, or read it as an NdArray")
    ToNdArray.readable(node, as)(_.flatAccessor)
  }

  private def denseElementCount(node: Node): BigInt = Nulls.inner(node) match {
    case dense: Dense => dense.count
    case sparse: Sparse => BigInt(sparse.rows) * sparse.width.getOrElse[Long](0)
    case Reshaped(item, _) => denseElementCount(item)
    case Lists(_, item) => denseElementCount(item)
    case _ => 0
  }

  // By way of a small block, since an element may lie in two pieces of the bytes.
  private def copyElements[E: ClassTag](
      dense: Dense
  )(get: (ByteBuffer, Array[E], Int, Int) => Any) = {
    val (out, size) = (new Array[E](dense.count.toInt), dense.dtype.size)
    val block = Heap.allocate(math.min(dense.data.size, BlockBytes.toLong).toInt)
    for (at <- 0 until out.length by BlockBytes / size) {
      val count = math.min(BlockBytes / size, out.length - at)
      dense.data.read(at.toLong * size, block.array, 0, count * size)
      get(block, out, at, count)
    }
    out
  }
}
