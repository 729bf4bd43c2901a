package ndbridge.arrays

import java.nio.{ByteBuffer, ByteOrder}
import scala.collection.mutable.ArrayBuffer

/** Builds `Bytes`. It grows by adding pieces, so it never copies what it holds. */
private[ndbridge] final class BytesBuilder(expectedSize: Long = 0) {
  private val full = ArrayBuffer.empty[ByteBuffer]
  private var fullSize = 0L
  private var piece = ByteBuffer.allocate(0)

  def size: Long = fullSize + piece.position()

  /** The current piece, with space for at least `bytes`. Callers may write at its position. */
  def room(bytes: Int): ByteBuffer = {
    if (piece.remaining < bytes) grow(bytes)
    piece
  }

  def integer(value: Long, width: Int): Unit = {
    val out = room(width)
    if (width == 8) out.putLong(value)
    else if (width == 4) out.putInt(value.toInt)
    else if (width == 2) out.putShort(value.toShort)
    else out.put(value.toByte)
  }

  def long(value: Long): Unit = room(8).putLong(value)

  def append(source: Bytes, from: Long, length: Long): Unit = {
    var done = 0L
    while (done < length) {
      val out = room(1)
      val count = math.min(out.remaining.toLong, length - done).toInt
      source.read(from + done, out.array, out.position(), count)
      out.position(out.position() + count)
      done += count
    }
  }

  def append(source: Array[Byte], from: Int, length: Int): Unit = {
    var done = 0
    while (done < length) {
      val count = math.min(room(1).remaining, length - done)
      piece.put(source, from + done, count)
      done += count
    }
  }

  def zeros(length: Long): Unit = {
    var left = length
    while (left > 0) {
      val count = math.min(room(1).remaining.toLong, left).toInt
      piece.position(piece.position() + count) // a new piece is all zeros
      left -= count
    }
  }

  def result(): Bytes = Bytes(full :+ filled)

  private def filled = Bytes.window(piece, 0, piece.position())

  private def grow(atLeast: Int): Unit = {
    fullSize = size
    full += filled
    // Unless the size is known, pieces stay below half a G1 region, and so are not "humongous".
    val wanted =
      if (expectedSize > fullSize) math.min(expectedSize - fullSize, 1L << 30)
      else math.min(math.max(fullSize, 256L), (256L << 10) - 64)
    piece = ByteBuffer.allocate(math.max(wanted.toInt, atLeast)).order(ByteOrder.LITTLE_ENDIAN)
  }
}
