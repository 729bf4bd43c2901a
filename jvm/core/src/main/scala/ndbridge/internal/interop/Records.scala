package ndbridge.internal.interop

import java.io.{BufferedInputStream, OutputStream}
import java.nio.{ByteBuffer, ByteOrder}
import java.util.zip.Checksum

import ndbridge.internal.Errors._
import ndbridge.internal.format.{Disk, Signatures}

/** TFRecord's frames: a length and its checksum, and then a record and its checksum. */
object Records {

  /** The limit of a record's size. Parsing can make it ten times as large. */
  private val MaxBytes = math.min(Input.MaxBytes / 10, 1L << 30)

  // Found by name, since we compile against Java 8. TensorFlow needs Java 11, which has it.
  private lazy val crc32c = Class.forName("java.util.zip.CRC32C").getConstructor()

  private def isHeader(head: Array[Byte]): Boolean =
    head.length >= 12 && littleEndian(head).getInt(8) == checksum(head, 8)

  def foreach(input: Input)(use: Array[Byte] => Unit): Unit = input.stored { stream =>
    val head = Input.peek(stream, 12) // a length may start as gzip or zlib does
    val isPacked = !isHeader(head) && (Signatures.isGzip(head) || Signatures.isZlib(head))
    if (isPacked) Disk.using(Input.inflated(stream))(readFrames(_, use))
    else readFrames(stream, use)
  }

  def write(record: Array[Byte], stream: OutputStream): Unit = {
    val header = littleEndian(new Array[Byte](12)).putLong(record.length.toLong)
    stream.write(header.putInt(checksum(header.array, 8)).array)
    stream.write(record)
    stream.write(littleEndian(new Array[Byte](4)).putInt(checksum(record, record.length)).array)
  }

  private def readFrames(stream: BufferedInputStream, use: Array[Byte] => Unit): Unit = {
    val in = new java.io.DataInputStream(stream)
    def next(count: Int) = {
      val bytes = new Array[Byte](count)
      try in.readFully(bytes)
      catch { case _: java.io.EOFException => damaged("it is cut short") }
      bytes
    }
    def hasMore = {
      stream.mark(1)
      try stream.read() >= 0
      finally stream.reset()
    }
    var position = 0L
    while (hasMore) about(s"the record at byte $position") {
      val header = next(12)
      if (!isHeader(header)) damaged("its length fails its checksum, or this is no TFRecord file")
      val length = littleEndian(header).getLong(0)
      if (length < 0 || length > MaxBytes)
        invalid(
          s"its ${java.lang.Long.toUnsignedString(length)} bytes are over the limit of " +
            s"$MaxBytes, which is a thirtieth of the heap, and 1 GiB at most"
        )
      val record = next(length.toInt)
      if (littleEndian(next(4)).getInt != checksum(record, record.length))
        damaged("it fails its checksum")
      use(record)
      position += 16 + length
    }
  }

  private def littleEndian(bytes: Array[Byte]) =
    ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN)

  private def checksum(bytes: Array[Byte], length: Int): Int = {
    val sum = crc32c.newInstance().asInstanceOf[Checksum]
    sum.update(bytes, 0, length)
    Integer.rotateRight(sum.getValue.toInt, 15) + 0xa282ead8
  }
}
