package ndbridge.internal.table

import java.nio.charset.StandardCharsets.UTF_8

import scala.annotation.tailrec
import scala.collection.concurrent.TrieMap

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.ObjectNode
import ndbridge.DamagedException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.{Json, Source}
import ndbridge.internal.stores.Store

/** The files into which manifests move their past: see "The log" in FORMAT.md. Each is read once. */
final class Log(val store: Store) {
  import Log._
  private val known = TrieMap.empty[String, Items]

  def read(reference: JsonNode): Items = {
    val path = Shard.innerPath(reference)
    def load(source: Source) = about(s"${store.location}/$path") {
      // 0.2.0 wrote files past the limit, and the manifest vouches for their size.
      val limit = Json.count(reference, "bytes").max(MaxBytes).min(Int.MaxValue - 8L)
      val document = unsealed(source, "log file", limit)
      val items = Json.list(document, "items")
      val isSame = document.get("crc32") == reference.get("crc32")
      if (isSame && items.size == Json.count(reference, "count")) items
      else damaged("this is not the file that the manifest lists")
    }
    known.getOrElseUpdate(path, Store.read(store, path)(load))
  }

  def isIntact(reference: JsonNode): Boolean =
    try {
      read(reference)
      true
    } catch {
      case error @ (_: DamagedException | _: NotFoundException) =>
        warn(s"the write goes on without a log file that it cannot read: ${error.getMessage}")
        false
    }

  def write(items: Items, job: Job, summary: (String, Any)*): JsonNode = {
    val path = s"${Store.Log}/${job.newName()}.json"
    val data = seal(Json.obj("items" -> items), "log file")
    store.put(path, data)
    store.sync(Store.Log)
    known(path) = items
    val reference = Json.obj("path" -> path, "bytes" -> data.size, "crc32" -> sealOf(data))
    Json.updated(reference, ("count" -> items.size) +: summary: _*)
  }

  /** Moves the recent items into files, if they are many. These take in the small files before them
    * that are at most twice as long, so an item is rewritten about log2(n) times.
    */
  @tailrec def spill(older: Items, recent: Items, job: Job, summary: Summary): (Items, Items) = {
    def isShort(file: JsonNode) =
      Json.count(file, "count") <= 2L * recent.size && Json.count(file, "bytes") <= FileBytes / 2
    if (recent.size <= MostInline) (older, recent)
    else if (older.lastOption.exists(last => isShort(last) && isIntact(last)))
      spill(older.init, read(older.last) ++ recent, job, summary)
    else
      (older ++ cutToFit(recent).map(items => write(items, job, summary(items): _*)), Vector.empty)
  }
}

object Log {
  type Items = Vector[JsonNode]
  type Summary = Items => Seq[(String, Any)]
  private val MaxBytes = 256L << 20
  private val Prefix = "{\"crc32\":\""
  private val MostInline = 8
  private val FileBytes = 8L << 20

  /** Serializes a document with its checksum in front. Throws if a reader would refuse it. */
  def seal(document: ObjectNode, what: String = "manifest"): Bytes = {
    val ordered = Json.obj("crc32" -> "").setAll[ObjectNode](document).put("crc32", "0" * 8)
    val data = Json.dump(ordered).getBytes(UTF_8)
    if (data.length > MaxBytes)
      invalid(
        s"the $what would take ${data.length} bytes, over the limit of $MaxBytes; " +
          "use larger shards, or write fewer partitions at once"
      )
    try Json.parse(data, what)
    catch { case e: DamagedException => invalid(s"nothing was committed, since ${e.getMessage}") }
    Json.seal(data, Prefix)
    Bytes.wrap(data)
  }

  /** The checksum that `seal` put at the front of these bytes. */
  def sealOf(data: Bytes): String =
    new String(data.slice(Prefix.length.toLong, Prefix.length + 8L).toArray, UTF_8)

  /** Groups items into runs that fit a file. An item that is larger gets one of its own. */
  private def cutToFit(items: Items): Vector[Items] = {
    val start = (Vector.empty[Items], 0L)
    val (runs, _) = items.foldLeft(start) { case ((runs, room), item) =>
      val size = Json.dump(item).getBytes(UTF_8).length + 1
      if (size <= room) (runs.init :+ (runs.last :+ item), room - size)
      else (runs :+ Vector(item), FileBytes - size)
    }
    runs
  }

  /** Reads a sealed document, and checks its size and checksum. */
  def unsealed(source: Source, what: String, limit: Long = MaxBytes): ObjectNode = {
    if (source.size > limit) damaged(s"${source.size} bytes are over the limit of $limit")
    val data = source.read(0, source.size).toArray
    Json.checkSeal(data, Prefix, what)
    Json.parse(data, what)
  }

  def isRandom(commitId: String): Boolean = commitId.matches("[0-9a-f]{32}")

  /** Sums up commits, so that a search can skip their file. Random ids would span every range. */
  val ofHistory: Summary = commits => {
    val ids = commits.map(Json.text(_, "commit_id")).filterNot(isRandom).map(Words)
    Seq("version" -> commits.last.get("version"), "ids" -> minAndMax(ids))
  }

  val ofShards: Summary = entries => {
    val shards = entries.map(Shard(_))
    val ranges = shards.map(_.partition).transpose.map(column => minAndMax(column.flatten))
    Seq("rows" -> shards.map(_.rows).sum, "ranges" -> ranges)
  }

  private def minAndMax(values: Seq[Value]) =
    if (values.isEmpty) Nil else Seq(values.min, values.max).map(Value.toJson(_))
}
