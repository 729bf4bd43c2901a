package ndbridge.internal.format

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.SparkMetadata

/** The safetensors layer of a file. */
final class TensorFile(val source: Source, verify: Boolean, val space: Space = new Space) {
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

  /** Spark's fields for the columns, as the JVM saves them. */
  def sparkFields: SparkMetadata =
    description.fold(SparkMetadata.Unknown)(found => SparkMetadata.ofFile(found.path("root")))

  private val stored =
    Json.entries(entries).map { case (name, entry) =>
      new StoredTensor(name, entry, source, 8L + header.length)
    }
  checkCoverage()
  for (described <- description if described.hasNonNull("checksums")) {
    val (checksums, chunkBytes) = (described.get("checksums"), Json.count(described, "chunk_bytes"))
    for (tensor <- stored)
      tensor.expectChecksums(Json.text(checksums, tensor.name), chunkBytes, verify)
  }

  val isCompressed: Boolean = description.exists(Features.uses(_, Features.Zstd))

  val tensors: Vector[Tensor] =
    description.filter(_ => isCompressed).fold[Vector[Tensor]](stored) { described =>
      val specs = Json.entries(Json.child(described, "encoded")).toMap
      for (name <- specs.keySet -- stored.map(_.name))
        damaged(s"there is no tensor ${quoted(name.take(60))} to decode")
      val all = stored.map(t => specs.get(t.name).fold[Tensor](t)(new EncodedTensor(t, _, space)))
      val byName = all.map(tensor => tensor.name -> tensor).toMap
      all.collect { case encoded: EncodedTensor => encoded.findDictionary(byName) }
      all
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
      stored.sortBy(t => (t.start, t.size)).foldLeft(8L + header.length) { (position, tensor) =>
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
