package ndbridge.internal.format

import java.util.zip.CRC32

import com.fasterxml.jackson.databind.JsonNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, DType}

/** The safetensors layer of a file. */
final class TensorFile(val source: Source, verify: Boolean) {
  private val header = readHeader()
  private val entries = Json.parse(header, "header")
  private val metadata =
    Option(entries.remove("__metadata__")).filterNot(_.isNull).getOrElse(Json.obj())
  if (!metadata.isObject || !Json.entries(metadata).forall(_._2.isTextual))
    damaged("the header's __metadata__ must map strings to strings")
  private val isOurs = metadata.has("ndbridge") || metadata.has("ndbridge.crc32")

  val crc32: String = if (isOurs) Json.checkSeal(header, TensorFile.HeaderPrefix, "header") else ""

  /** The `ndbridge` metadata, which plain safetensors lacks. */
  val description: Option[JsonNode] =
    if (isOurs) Some(Json.parse(Json.text(metadata, "ndbridge"), "description")) else None
  description.foreach(Features.check(_, Readers))

  val tensors: Vector[Tensor] =
    Json.entries(entries).map { case (name, entry) =>
      new Tensor(name, entry, source, 8L + header.length)
    }
  checkCoverage()
  for (described <- description if described.hasNonNull("checksums")) {
    val (checksums, chunkBytes) = (described.get("checksums"), Json.count(described, "chunk_bytes"))
    for (tensor <- tensors)
      tensor.expectChecksums(Json.text(checksums, tensor.name), chunkBytes, verify)
  }

  private def readHeader(): Array[Byte] = {
    if (source.size < 8) damaged(s"the file has only ${source.size} bytes: it was cut short")
    val length = source.read(0, 8).long(0)
    if (length < 0 || length > math.min(TensorFile.MaxHeaderBytes, source.size - 8))
      damaged(
        s"a header of $length bytes is over the limit, or past the file's ${source.size} bytes: " +
          "it was cut short, or is no ndbridge or safetensors file"
      )
    source.read(8, 8 + length).toArray
  }

  private def checkCoverage(): Unit = {
    val end =
      tensors.sortBy(t => (t.start, t.size)).foldLeft(8L + header.length) { (position, tensor) =>
        if (tensor.start != position) damaged(s"${tensor.label} leaves a gap or overlaps another")
        position + tensor.size
      }
    val cause = if (source.size < end) "cut short" else "extended"
    if (end != source.size)
      damaged(s"expected $end bytes, found ${source.size}: the file was $cause")
  }
}

object TensorFile {
  val MaxHeaderBytes = 100000000L
  val HeaderPrefix = """{"__metadata__":{"ndbridge.crc32":""""
}

/** One tensor, which is verified as it is read. */
final class Tensor(
    val name: String,
    entry: JsonNode,
    source: Source,
    dataStart: Long
) {
  private val code = Json.text(entry, "dtype")
  private val span = Json.list(entry, "data_offsets")
  private val verified = new Ranges(source.isResident)
  private var checksums = ""
  private var chunkBytes = 0L

  val label: String = s"tensor ${quoted(name)}"
  val dtype: DType = DType.numeric
    .find(_.code == code)
    .getOrElse(unsupported(s"$label has the unsupported dtype ${quoted(code.take(20))}"))
  val shape: Vector[Long] = Json.shape(entry)
  val size: Long = shape.product * dtype.size
  private val isSpan = span.size == 2 && span.forall(Json.isCount(_, 1L << 62))
  if (!isSpan || span(1).asLong - span(0).asLong != size)
    damaged(s"$label needs $size bytes, but spans ${entry.get("data_offsets").toString.take(60)}")
  val start: Long = dataStart + span(0).asLong

  def expectChecksums(digits: String, chunk: Long, verify: Boolean): Unit = {
    if (chunk == 0 || digits.length != 8 * ((size + chunk - 1) / chunk))
      damaged(s"$label has the wrong number of checksums")
    if (verify) checksums = digits
    chunkBytes = chunk
  }

  def whole: Bytes = read(0, size)

  def rows(first: Long, last: Long): Bytes = {
    val rowBytes = size / math.max(shape.head, 1)
    read(first * rowBytes, last * rowBytes)
  }

  private def read(from: Long, until: Long): Bytes = {
    val data =
      if (from == until) Bytes.empty
      else if (checksums.isEmpty) source.read(start + from, start + until)
      else {
        val (first, last) = (from / chunkBytes, (until + chunkBytes - 1) / chunkBytes)
        val begin = first * chunkBytes
        val chunks = source.read(start + begin, start + math.min(last * chunkBytes, size))
        verified.checkOnce(first, last) {
          val expected = checksums.substring(8 * first.toInt, 8 * last.toInt)
          if (Tensor.checksums(chunks, chunkBytes) != expected)
            damaged(s"$label fails its checksum: the file was damaged")
        }
        chunks.slice(from - begin, until - begin)
      }
    if (dtype == DType.Bool) Tensor.zeroOrOne(data) else data
  }
}

object Tensor {
  def checksums(data: Bytes, chunkBytes: Long): String = {
    val (crc, digits) = (new CRC32, new java.lang.StringBuilder)
    var filled = 0L
    def finishChunk(): Unit = {
      digits.append(Json.hex(crc))
      crc.reset()
      filled = 0
    }
    for (buffer <- data.buffers) while (buffer.position() < buffer.capacity) {
      val count = math.min((buffer.capacity - buffer.position()).toLong, chunkBytes - filled).toInt
      buffer.limit(buffer.position() + count)
      crc.update(buffer)
      filled += count
      if (filled == chunkBytes) finishChunk()
    }
    if (filled > 0) finishChunk()
    digits.toString
  }

  private def zeroOrOne(flags: Bytes): Bytes = {
    var all = 0
    Bytes.times(flags.size)(i => all |= flags.byte(i))
    if ((all & ~1) == 0) flags
    else Bytes.tabulate(flags.size, 1)(i => if (flags.byte(i) == 0) 0 else 1)
  }
}
