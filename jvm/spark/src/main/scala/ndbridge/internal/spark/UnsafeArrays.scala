package ndbridge.internal.spark

import java.nio.ByteOrder.{LITTLE_ENDIAN, nativeOrder}

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, BytesBuilder}
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.unsafe.Platform

/** Copies Spark's arrays in bulk. After a count and null bits, their elements lie as ours do. */
object UnsafeArrays {
  require(nativeOrder == LITTLE_ENDIAN, "the jvm engine needs a little-endian CPU")

  /** Appends the elements to `out`, or gives false if the array is not unsafe or holds a null. */
  def copyOut(array: ArrayData, elementSize: Int, out: BytesBuilder): Boolean = array match {
    case unsafe: UnsafeArrayData if !hasNull(unsafe) =>
      var from = unsafe.getBaseOffset + headerBytes(unsafe.numElements)
      val until = from + unsafe.numElements.toLong * elementSize
      while (from < until) {
        val piece = out.room(1)
        val count = math.min(piece.remaining.toLong, until - from)
        val to = Platform.BYTE_ARRAY_OFFSET.toLong + piece.position()
        Platform.copyMemory(unsafe.getBaseObject, from, piece.array, to, count)
        piece.position(piece.position() + count.toInt)
        from += count
      }
      true
    case _ => false
  }

  def copyIn(data: Bytes, elementSize: Int, first: Long, length: Long): UnsafeArrayData = {
    if (length * (elementSize + 1) > Int.MaxValue - 64)
      invalid(s"Spark cannot hold $length elements in one row")
    val header = headerBytes(length.toInt)
    val size = length.toInt * elementSize
    val memory = new Array[Byte]((header + size + 7) & ~7)
    Platform.putLong(memory, Platform.BYTE_ARRAY_OFFSET.toLong, length)
    data.read(first * elementSize, memory, header, size)
    val array = new UnsafeArrayData
    array.pointTo(memory, Platform.BYTE_ARRAY_OFFSET.toLong, memory.length)
    array
  }

  private def headerBytes(elements: Int): Int =
    UnsafeArrayData.calculateHeaderPortionInBytes(elements)

  private def hasNull(array: UnsafeArrayData): Boolean = {
    var bits = 0L
    var at = array.getBaseOffset + 8
    val until = array.getBaseOffset + headerBytes(array.numElements)
    while (at < until) {
      bits |= Platform.getLong(array.getBaseObject, at)
      at += 8
    }
    bits != 0
  }
}
