package ndbridge.internal.format

import java.util.zip.CRC32

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, DType}

/** An array in a file, which is read by ranges of rows. */
abstract class Tensor(val name: String, entry: JsonNode) {
  private val code = Json.text(entry, "dtype")
  val label: String = s"tensor ${quoted(name)}"
  val dtype: DType = DType.numeric
    .find(_.code == code)
    .getOrElse(unsupported(s"$label has the unsupported dtype ${quoted(code.take(20))}"))
  val shape: Vector[Long] = Json.shape(entry)
  val size: Long = shape.product * dtype.size

  def whole: Bytes = read(0, size)

  def rows(first: Long, last: Long): Bytes = {
    val rowBytes = size / math.max(shape.head, 1)
    read(first * rowBytes, last * rowBytes)
  }

  private def read(from: Long, until: Long): Bytes =
    if (from == until) Bytes.empty
    else if (dtype == DType.Bool) Tensor.normalizeBooleans(bytes(from, until))
    else bytes(from, until)

  protected def bytes(from: Long, until: Long): Bytes
}

/** A tensor as safetensors has it, which is verified as it is read. */
final class StoredTensor(name: String, entry: JsonNode, source: Source, dataStart: Long)
    extends Tensor(name, entry) {
  private val span = Json.list(entry, "data_offsets")
  private val verified = new Ranges(source.isResident)
  private var checksums = ""
  private var chunkBytes = 0L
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

  protected def bytes(from: Long, until: Long): Bytes =
    if (checksums.isEmpty) source.read(start + from, start + until)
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

  private def normalizeBooleans(flags: Bytes): Bytes = {
    var all = 0L
    Bytes.slabs(flags, 1) { (slab, count) =>
      var i = 0
      var bits = all
      while (i < count) { bits |= slab(i); i += 1 }
      all = bits
    }
    if ((all & ~1) == 0) flags
    else Bytes.tabulate(flags.size, 1)(i => if (flags.byte(i) == 0) 0 else 1)
  }
}
