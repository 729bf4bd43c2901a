package ndbridge.internal.interop

import java.nio.charset.StandardCharsets.ISO_8859_1

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Json, Signatures, Source}

/** numpy's .npy, for arrays of numbers, times and text. */
object Npy {
  private val Descr = """['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]*)['"]""".r.unanchored
  private val Fortran = """['"]fortran_order['"]\s*:\s*(True|False)""".r.unanchored
  private val Axes = """['"]shape['"]\s*:\s*\(([\d\sL,]{0,800})\)""".r.unanchored

  def read(source: Source): Node = {
    val start = source.read(0, math.min(12, source.size))
    val hasMagic = start.size == 12 && start.toArray.startsWith(Signatures.Npy)
    if (!hasMagic || start.byte(6) < 1 || start.byte(6) > 3)
      damaged("byte 0: expected the header of an npy file, of version 1 to 3")
    val (lengthType, from) = if (start.byte(6) == 1) (DType.UInt16, 10L) else (DType.UInt32, 12L)
    val end = from + lengthType.long(start.slice(8, 12), 0)
    if (end > math.min(source.size, 1 << 20))
      damaged(s"the header ends at byte $end, past the file or the limit")
    val header = new String(source.read(from, end).toArray, ISO_8859_1)
    (header, header, header) match {
      case (Descr(order, code), Fortran(fortran), Axes(axes)) =>
        val dtype = NpyText.dtypeOf(code).getOrElse(dtypeOf(code))
        val sizes = """\d+""".r.findAllIn(axes).map(BigInt(_).min(Long.MaxValue).toLong).toVector
        def shape = s"the shape ${Layouts.shown(sizes)}"
        if (!Json.fitsLimits(sizes) || BigInt(sizes.product) * dtype.size != source.size - end)
          damaged(s"$shape does not end where the file does, at byte ${source.size}")
        val stored = Dense(dtype, sizes, source.read(end, source.size))
        val ordered = if (fortran == "True" && sizes.size > 1) toRowMajor(stored) else stored
        if (NpyText.holds(dtype)) NpyText.decode(ordered, isBigEndian = order == ">")
        else if (order == ">") swapped(ordered)
        else ordered
      case _ =>
        val found = quoted(header.trim.take(200))
        unsupported(s"expected a plain array of numbers, found the header $found")
    }
  }

  /** Encodes an array as npy 1.0: little-endian, row-major, and padded to 64 bytes. */
  def write(array: Dense): Bytes = {
    val code =
      codeOf(array.dtype).getOrElse(unsupported(s"npy has no ${array.dtype}; cast it first"))
    val shape = array.shape.map(n => s"$n,").mkString("(", " ", ")")
    val text = s"{'descr': '<$code', 'fortran_order': False, 'shape': $shape, }"
    val header = (text + " " * Math.floorMod(-11 - text.length, 64) + "\n").getBytes(ISO_8859_1)
    val length = Bytes.tabulate(1, 2)(_ => header.length.toLong)
    val magic = Bytes.wrap(Signatures.Npy ++ Array[Byte](1, 0))
    Bytes.concat(Seq(magic, length, Bytes.wrap(header), array.data))
  }

  private def codeOf(dtype: DType): Option[String] =
    if (dtype.isDecimal || dtype == DType.BFloat16) None
    else if (NpyText.holds(dtype)) Some(dtype.name)
    else if (!dtype.isTime) Some(s"${dtype.name.head}${dtype.size}")
    else Some(dtype.name.replace("datetime64", "M8").replace("timedelta64", "m8"))

  private def dtypeOf(code: String): DType = {
    val time = DType.find(code.replace("M8", "datetime64").replace("m8", "timedelta64"))
    def refusal = s"the npy type ${quoted(code.take(20))} is not a number, a time or text"
    val found = DType.numeric.find(codeOf(_).contains(code)).orElse(time.filter(_.isTime))
    found.getOrElse(unsupported(s"$refusal; nothing is unpickled"))
  }

  def swapped(array: Dense): Dense = {
    val size = array.dtype.size
    array.copy(data = Bytes.tabulate(array.count, size) { i =>
      java.lang.Long.reverseBytes(array.data.integer(i * size, size)) >>> 64 - 8 * size
    })
  }

  private def toRowMajor(array: Dense): Dense = {
    val (size, axes) = (array.dtype.size, array.shape.toArray)
    val (strides, out) = (axes.scanLeft(size.toLong)(_ * _), new BytesBuilder(array.data.size))
    val isText = NpyText.holds(array.dtype)
    def copy(axis: Int, at: Long): Unit =
      if (axis < axes.length) Bytes.times(axes(axis))(i => copy(axis + 1, at + i * strides(axis)))
      else if (isText) out.append(array.data, at, size.toLong)
      else out.integer(array.data.integer(at, size), size)
    if (array.count > 0) copy(0, 0)
    array.copy(data = out.result())
  }
}
