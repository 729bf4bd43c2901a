package ndbridge.internal.interop

import java.io.{DataInputStream, InputStream}

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{DType, Dense, Layouts}
import ndbridge.internal.format.Json

/** IDX: two zeros, a type, a rank, and then the sizes and the elements, all big-endian. */
object Idx {
  import DType._
  private val dtypes =
    Map(8 -> UInt8, 9 -> Int8, 11 -> Int16, 12 -> Int32, 13 -> Float32, 14 -> Float64)

  private def dtypeOf(head: Array[Byte]): Option[DType] =
    if (head.length < 4 || head(0) != 0 || head(1) != 0) None else dtypes.get(head(2).toInt)

  def read(stream: InputStream): Dense = {
    val head = Input.take(stream, 4).toArray
    def found = head.map(byte => f"$byte%02x").mkString("[", " ", "]")
    val dtype = dtypeOf(head).getOrElse(damaged(s"byte 0: expected an IDX header, found $found"))
    val shape = Vector.fill(head(3) & 0xff)(new DataInputStream(stream).readInt() & 0xffffffffL)
    def subject = s"the shape ${Layouts.shown(shape.take(Json.MaxRank))}"
    if (!Json.fitsLimits(shape)) damaged(s"$subject has too many axes or elements")
    val size = shape.product * dtype.size
    Input.checkSize(subject, size.toDouble)
    val array = Dense(dtype, shape, Input.take(stream, size))
    if (array.data.size < size) damaged(s"it is cut short: $subject needs $size bytes")
    if (stream.read() >= 0) damaged(s"more follows the $size bytes of $subject")
    if (dtype.size == 1) array else Npy.swapped(array)
  }
}
