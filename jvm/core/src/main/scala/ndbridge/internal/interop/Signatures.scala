package ndbridge.internal.interop

import java.io.ByteArrayInputStream
import java.nio.charset.StandardCharsets.ISO_8859_1

import scala.util.Try

import ndbridge.internal.format.{Disk, Source}

/** Tells other formats by their first bytes. */
object Signatures {
  def isGzip(head: Array[Byte]): Boolean = head.startsWith(Array[Byte](0x1f, 0x8b.toByte, 8))
  def isZip(head: Array[Byte]): Boolean =
    Seq(Array[Byte](80, 75, 3, 4), Array[Byte](80, 75, 5, 6)).exists(head.startsWith(_))
  def isZlib(head: Array[Byte]): Boolean =
    head.length > 1 && (head(0) & 0x8f) == 8 && (head(0) << 8 | head(1) & 0xff) % 31 == 0

  /** Names the reader for a file that is not ours. */
  def advice(source: Source): Option[String] = {
    val head = source.read(0, math.min(source.size, 4096)).toArray
    def packed = Input.buffered(new ByteArrayInputStream(head))
    def inner = Try(Disk.using(Input.inflated(packed))(Input.take(_, 16).toArray)).toOption
    val gzip = "gzip; use IdxFile.load, CsvFile.load or TfRecordFile.load, or unpack it"
    val found =
      reader(head).orElse(inner.flatMap(reader)).orElse(Some(gzip).filter(_ => isGzip(head)))
    found.map("It looks like " + _)
  }

  private def reader(head: Array[Byte]): Option[String] = {
    val text = new String(head, ISO_8859_1)
    def isText = text.matches("(?s)[^\\x00-\\x08\\x0e-\\x19]+|(\\xff\\xfe|\\xfe\\xff).*")
    if (Records.isHeader(head)) Some("TFRecord; use TfRecordFile.load, in ndbridge-tensorflow")
    else if (text.startsWith("{", 8) && text.startsWith("\u0000" * 4, 4)) None // damaged, but ours
    else if (head.startsWith(Npy.Magic)) Some("npy; use NpyFile.load")
    else if (isZip(head) && text.contains(".npy")) Some("npz; use NpzFile.load")
    else if (isZip(head)) Some("a zip; use NpzFile.load, IdxFile.load or CsvFile.load")
    else if (Idx.dtypeOf(head).nonEmpty) Some("IDX; use IdxFile.load")
    else Some("text; for CSV, use CsvFile.load").filter(_ => isText)
  }
}
