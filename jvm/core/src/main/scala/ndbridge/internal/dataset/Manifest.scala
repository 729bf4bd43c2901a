package ndbridge.internal.dataset

import java.nio.charset.StandardCharsets.UTF_8

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.ObjectNode
import ndbridge.{Compression, Revision}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, ColumnType, Conversion, StructOf}
import ndbridge.internal.format.{Features, Json, Readers}
import ndbridge.internal.stores.Store

/** `rawBytes` are those of a compressed shard's tensors, once they are decoded. */
final case class Shard(
    path: String,
    rows: Long,
    bytes: Long,
    crc32: String,
    rawBytes: Option[Long]
) {
  def decodedBytes: Long = rawBytes.getOrElse(bytes)

  def toJson: ObjectNode = Json.updated(
    Json.obj("path" -> path, "rows" -> rows, "bytes" -> bytes, "crc32" -> crc32),
    rawBytes.map("raw_bytes" -> _).toSeq: _*
  )
}

object Shard {
  def fromJson(entry: JsonNode): Shard = {
    val path = Json.text(entry, "path")
    def isPlain(part: String) = part != "." && part != ".." && part.matches("[A-Za-z0-9._=-]+")
    if (!path.split("/", -1).forall(isPlain))
      damaged(s"the shard path ${quoted(path.take(200))} must stay inside the dataset's folder")
    val (rows, bytes) = (Json.count(entry, "rows"), Json.count(entry, "bytes"))
    val rawBytes = Some("raw_bytes").filter(entry.has).map(Json.count(entry, _))
    Shard(path, rows, bytes, Json.text(entry, "crc32"), rawBytes)
  }
}

/** One version of a dataset. `document` is kept so that an append keeps the keys of later releases. */
final class Manifest(val document: ObjectNode) {
  Features.check(document, Readers)
  val version: Long = Json.count(document, "version")
  val schema: ColumnType = Schema.fromJson(Json.child(document, "schema"))
  val shards: Vector[Shard] = Json.list(document, "shards").map(Shard.fromJson)
  val history: Vector[Revision] = Json.list(document, "history").map { commit =>
    val (number, rows) = (Json.count(commit, "version"), Json.count(commit, "rows"))
    def text(key: String) = Json.text(commit, key)
    new Revision(number, text("commit_id"), text("mode"), text("time"), rows)
  }
  if (!schema.logical.isInstanceOf[StructOf] || schema.hasNulls)
    damaged("the schema must be a struct without nulls")
  if (shards.map(shard => BigInt(shard.rows)).sum != BigInt(schema.counts.rows))
    damaged(s"the shards' rows do not add up to ${schema.counts.rows}")

  /** What the write that fixed the schema asked for, which appends inherit. */
  def conversion: Conversion =
    Option(document.get("conversion")).fold(Conversion())(Schema.conversionFromJson)

  /** What the latest write used, which the next inherits. */
  def compression: Compression =
    if (document.path("compression").asText == "zstd") Compression.ZSTD else Compression.NONE

  def versionOf(commitId: String): Option[Long] =
    history.find(_.commitId == commitId).map(_.version)

  def toBytes: Bytes = {
    val ordered = Json.obj("crc32" -> "").setAll[ObjectNode](document).put("crc32", "0" * 8)
    val data = Json.dump(ordered).getBytes(UTF_8)
    if (data.length > Manifest.MaxBytes)
      invalid("the manifest would be over its size limit; use larger shards")
    Json.seal(data, Manifest.Prefix)
    Bytes.wrap(data)
  }
}

object Manifest {
  private val MaxBytes = 256L << 20
  private val Prefix = "{\"crc32\":\""

  // Not `format`, whose digits depend on the locale.
  def path(version: Long): String = s"${Store.Manifests}/${("0" * 20 + version).takeRight(20)}.json"

  /** Each version with the time at which the store got it, oldest first. */
  def versions(store: Store): Vector[(Long, Long)] =
    store.list(Store.Manifests).toVector.sortBy(_._1).collect {
      case (name, entry) if name.matches("[0-9]{20}\\.json") =>
        BigInt(name.take(20)).min(Long.MaxValue).toLong -> entry.modified
    }

  def read(store: Store, version: Long): Manifest = {
    val source = store.open(path(version))
    about(s"${store.location}/${path(version)}") {
      if (source.size > MaxBytes) damaged(s"${source.size} bytes are over the limit of $MaxBytes")
      val data = source.read(0, source.size).toArray
      Json.checkSeal(data, Prefix, "manifest")
      val manifest = new Manifest(Json.parse(data, "manifest"))
      if (manifest.version != version)
        damaged(s"the manifest says that it is version ${manifest.version}")
      manifest
    }
  }

  def current(store: Store): Option[Manifest] =
    versions(store).lastOption.map(v => read(store, v._1))

  def find(store: Store, version: Option[Long]): Manifest = {
    val all = versions(store).map(_._1)
    if (all.isEmpty)
      notFound(s"there is no dataset at ${store.location}: it has no manifest")
    val wanted = version.getOrElse(all.last)
    if (all.contains(wanted)) read(store, wanted)
    else notFound(s"${store.location} has no version $wanted; the latest is ${all.last}")
  }
}
