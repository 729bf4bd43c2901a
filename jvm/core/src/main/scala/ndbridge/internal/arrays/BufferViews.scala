package ndbridge.internal.arrays

import java.nio.{ByteBuffer, ByteOrder, ReadOnlyBufferException}

import org.tensorflow.ndarray.buffer._
import org.tensorflow.ndarray.buffer.layout._
import org.tensorflow.ndarray.impl.buffer.AbstractDataBuffer

/** Read-only DataBuffers over `Bytes`, with no copy. One piece becomes an NIO buffer, which ndarray
  * copies in bulk. Several pieces, and types that Java lacks, go through a layout.
  */
object BufferViews {
  def doubleView(data: Bytes): DoubleDataBuffer =
    viewOf(data, b => DataBuffers.of(b.asDoubleBuffer))(
      new Layout[java.lang.Double](8) with DoubleDataLayout[Raw] {
        def readDouble(raw: Raw, at: Long) = java.lang.Double.longBitsToDouble(read(raw, at))
        def writeDouble(raw: Raw, value: Double, at: Long): Unit = refuseWrite
      }.applyTo(_)
    )

  def floatView(data: Bytes, dtype: DType): FloatDataBuffer = {
    val layout = new Layout[java.lang.Float](dtype.size) with FloatDataLayout[Raw] {
      def readFloat(raw: Raw, at: Long) =
        if (scale == 2) Floats.decodeHalf(read(raw, at).toInt, dtype)
        else java.lang.Float.intBitsToFloat(read(raw, at).toInt)
      def writeFloat(raw: Raw, value: Float, at: Long): Unit = refuseWrite
    }
    if (dtype.size == 2) layout.applyTo(new Raw(data))
    else viewOf(data, b => DataBuffers.of(b.asFloatBuffer))(layout.applyTo(_))
  }

  def longView(data: Bytes): LongDataBuffer = viewOf(data, b => DataBuffers.of(b.asLongBuffer))(
    new Layout[java.lang.Long](8) with LongDataLayout[Raw] {
      def readLong(raw: Raw, at: Long) = read(raw, at)
      def writeLong(raw: Raw, value: Long, at: Long): Unit = refuseWrite
    }.applyTo(_)
  )

  def intView(data: Bytes): IntDataBuffer = viewOf(data, b => DataBuffers.of(b.asIntBuffer))(
    new Layout[java.lang.Integer](4) with IntDataLayout[Raw] {
      def readInt(raw: Raw, at: Long) = read(raw, at).toInt
      def writeInt(raw: Raw, value: Int, at: Long): Unit = refuseWrite
    }.applyTo(_)
  )

  def shortView(data: Bytes): ShortDataBuffer = viewOf(data, b => DataBuffers.of(b.asShortBuffer))(
    new Layout[java.lang.Short](2) with ShortDataLayout[Raw] {
      def readShort(raw: Raw, at: Long) = read(raw, at).toShort
      def writeShort(raw: Raw, value: Short, at: Long): Unit = refuseWrite
    }.applyTo(_)
  )

  def byteView(data: Bytes): ByteDataBuffer = viewOf(data, b => DataBuffers.of(b))(
    new Layout[java.lang.Byte](1) with ByteDataLayout[Raw] {
      def readByte(raw: Raw, at: Long) = read(raw, at).toByte
      def writeByte(raw: Raw, value: Byte, at: Long): Unit = refuseWrite
    }.applyTo(_)
  )

  def booleanView(data: Bytes): BooleanDataBuffer =
    new Layout[java.lang.Boolean](1) with BooleanDataLayout[Raw] {
      def readBoolean(raw: Raw, at: Long) = read(raw, at) != 0
      def writeBoolean(raw: Raw, value: Boolean, at: Long): Unit = refuseWrite
    }.applyTo(new Raw(data))

  // The byte order must be set last: every view of a ByteBuffer starts out big-endian.
  private def viewOf[B](data: Bytes, whole: ByteBuffer => B)(pieces: Raw => B): B =
    data.single.fold(pieces(new Raw(data)))(b =>
      whole(b.asReadOnlyBuffer.order(ByteOrder.LITTLE_ENDIAN))
    )

  private def refuseWrite: Nothing = throw new ReadOnlyBufferException

  private abstract class Layout[T](override val scale: Int) extends DataLayout[Raw, T] {
    protected def read(raw: Raw, at: Long): Long = raw.data.integer(at, scale)
  }

  private final class Raw(val data: Bytes) extends AbstractDataBuffer[java.lang.Byte] {
    def size: Long = data.size
    def isReadOnly: Boolean = true
    def getObject(index: Long): java.lang.Byte = data.byte(index)
    def setObject(value: java.lang.Byte, index: Long): DataBuffer[java.lang.Byte] = refuseWrite
    def slice(index: Long, count: Long): Raw =
      if (index < 0 || count < 0 || index + count > size)
        throw new IndexOutOfBoundsException(s"$index")
      else new Raw(data.slice(index, index + count))
  }
}
