package ndbridge.internal.interop

import java.nio.ByteBuffer
import java.nio.charset.{CharacterCodingException, Charset}
import java.nio.charset.StandardCharsets.UTF_8

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._

/** numpy's text and bytes, such as `U5` and `S3`: elements of one size, padded with zeros. */
object NpyText {
  private val Code = """([US])(\d{1,8})""".r

  /** Gives a placeholder type for a text code such as `U5`, for use within `Npy` only. */
  def dtypeOf(code: String): Option[DType] = Some(code).collect {
    case Code(kind, length) if length.toInt > 0 =>
      DType(code, length.toInt * (if (kind == "U") 4 else 1), "")
  }

  def holds(dtype: DType): Boolean = dtype.code.isEmpty

  def decode(array: Dense, isBigEndian: Boolean): Node = {
    val (isText, size, out) = (array.dtype.name.head == 'U', array.dtype.size, new BytesBuilder)
    val decoder = Charset.forName(if (isBigEndian) "UTF-32BE" else "UTF-32LE").newDecoder
    // The decoder would drop a byte-order mark that starts a text, so each follows one of its own.
    val mark = if (isText) "\ufeff".getBytes(decoder.charset) else Array.emptyByteArray
    Input.checkSize("the text", array.count * 8.0)
    lazy val element = java.util.Arrays.copyOf(mark, mark.length + size)
    val offsets = Runs.ofLengths(array.count) { row =>
      array.data.read(row * size, element, mark.length, size)
      val padded =
        try if (isText) Text.utf8(decoder.decode(ByteBuffer.wrap(element)).toString) else element
        catch { case _: CharacterCodingException => damaged(s"text $row is not Unicode") }
      var length = padded.length
      while (length > 0 && padded(length - 1) == 0) length -= 1
      out.append(padded, 0, length)
      length.toLong
    }
    val text = Text(if (isText) TextKind.Utf8 else TextKind.Binary, offsets, out.result())
    if (array.shape.size == 1) text else Reshaped(text, array.shape)
  }

  def encode(text: Text, shape: Vector[Long]): Dense = {
    val (isText, utf32) = (text.content == TextKind.Utf8, Charset.forName("UTF-32LE"))
    def element(row: Long) = {
      val bytes = text.row(row)
      if (bytes.length > 0 && bytes(bytes.length - 1) == 0)
        invalid("npy would drop the NUL at the end of a text")
      if (isText) new String(bytes, UTF_8).getBytes(utf32) else bytes
    }
    var size = if (isText) 4 else 1
    Bytes.times(text.rows)(row => size = math.max(size, element(row).length))
    val dtype = DType(if (isText) s"U${size / 4}" else s"S$size", size, "")
    Layouts.checkDenseSize(shape, dtype, "use NdFile, which pads no text")
    val out = new BytesBuilder(text.rows * size)
    Bytes.times(text.rows)(row => out.append(java.util.Arrays.copyOf(element(row), size), 0, size))
    Dense(dtype, shape, out.result())
  }
}
