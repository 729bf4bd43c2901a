package ndbridge.internal.format

import ndbridge.internal.Errors.invalid

/** Recognises other formats by their magic numbers and their extensions. */
object Signatures {
  val Npy: Array[Byte] = "\u0093NUMPY".map(_.toByte).toArray

  def isGzip(head: Array[Byte]): Boolean = head.startsWith(Array[Byte](0x1f, 0x8b.toByte, 8))
  def isZip(head: Array[Byte]): Boolean =
    Seq(Array[Byte](80, 75, 3, 4), Array[Byte](80, 75, 5, 6)).exists(head.startsWith(_))
  def isZlib(head: Array[Byte]): Boolean =
    head.length > 1 && (head(0) & 0x8f) == 8 && (head(0) << 8 | head(1) & 0xff) % 31 == 0

  private val Writers = Seq(
    "[.](safetensors|st)" -> "NdFile.save",
    "[.]npy" -> "NpyFile.save",
    "[.]npz" -> "NpzFile.save",
    "[.][ct]sv" -> "CsvFile.save",
    "[.]tfrecords?" -> "TfRecordFile.save, in ndbridge-tensorflow",
    "[.]idx|[.-]idx\\d-ubyte" -> "another library, since IdxFile only loads",
    "[.](parquet|libsvm|svm|svmlight|pbr|rec|recordio)" -> "Python's ndbridge.convert"
  )

  /** Throws if a file that this class is to save has the extension of another format. */
  def checkName(path: String, saver: String): Unit =
    for (
      (ending, writer) <- Writers
      if path.matches(s"(?is).*($ending)([.]gz)?") && !writer.startsWith(saver)
    )
      invalid(s"$path is named like another format than $saver saves; rename it, or use $writer")

  /** Names the reader for a file that is not ours, from its magic number or its extension. */
  def suggestReader(source: Source, name: String): Option[String] = {
    val head = source.read(0, math.min(source.size, 12)).toArray
    val isIdx =
      head.length > 3 && head.startsWith(Array[Byte](0, 0)) && 8 <= head(2) && head(2) <= 14
    val reader =
      if (name.matches("(?is).*[.]tfrecords?"))
        Some("TFRecord; use TfRecordFile.load, in ndbridge-tensorflow")
      else if (head.startsWith(Npy)) Some("npy; use NpyFile.load")
      else if (isZip(head)) Some("a zip; use NpzFile.load, IdxFile.load or CsvFile.load")
      else if (isGzip(head)) Some("gzip; use IdxFile.load, CsvFile.load or TfRecordFile.load")
      else if (isIdx) Some("IDX; use IdxFile.load")
      else Some("CSV; use CsvFile.load").filter(_ => name.matches("(?is).*[.][ct]sv"))
    reader.map("It looks like " + _)
  }
}
