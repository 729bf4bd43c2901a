package ndbridge.internal.dataset

import java.nio.charset.StandardCharsets.UTF_8

import scala.annotation.tailrec
import scala.collection.concurrent.TrieMap

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.ObjectNode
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
      val document = unsealed(source, "log file")
      val items = Json.list(document, "items")
      val isSame = document.get("crc32") == reference.get("crc32")
      if (isSame && items.size == Json.count(reference, "count")) items
      else damaged("this is not the file that the manifest lists")
    }
    known.getOrElseUpdate(path, load(store.open(path)))
  }

  def write(items: Items, job: Job, summary: (String, Any)*): JsonNode = {
    val (path, data) = (s"${Store.Log}/${job.newName()}.json", seal(Json.obj("items" -> items)))
    store.put(path, data)
    store.sync(Store.Log)
    known(path) = items
    val crc32 = new String(data.slice(Prefix.length.toLong, Prefix.length + 8L).toArray, UTF_8)
    val reference = Json.obj("path" -> path, "bytes" -> data.size, "crc32" -> crc32)
    Json.updated(reference, ("count" -> items.size) +: summary: _*)
  }

  /** Moves the recent items into a file, if they are many. That file takes in those before it that
    * are at most twice as long, so there are about log2(n) files.
    */
  @tailrec def spill(older: Items, recent: Items, job: Job, summary: Summary): (Items, Items) = {
    def isShort(reference: JsonNode) =
      Json.count(reference, "count") <= math.min(2 * recent.size, MostMerged)
    if (recent.size <= MostInline) (older, recent)
    else if (older.lastOption.exists(isShort))
      spill(older.init, read(older.last) ++ recent, job, summary)
    else (older :+ write(recent, job, summary(recent): _*), Vector.empty)
  }
}

object Log {
  type Items = Vector[JsonNode]
  type Summary = Items => Seq[(String, Any)]
  private val MaxBytes = 256L << 20
  private val Prefix = "{\"crc32\":\""
  private val MostInline = 8
  private val MostMerged = 1 << 18 // keeps a file well below MaxBytes

  def seal(document: ObjectNode): Bytes = {
    val ordered = Json.obj("crc32" -> "").setAll[ObjectNode](document).put("crc32", "0" * 8)
    val data = Json.dump(ordered).getBytes(UTF_8)
    if (data.length > MaxBytes)
      invalid("the manifest would be over its size limit; use larger shards")
    Json.seal(data, Prefix)
    Bytes.wrap(data)
  }

  def unsealed(source: Source, what: String): ObjectNode = {
    if (source.size > MaxBytes) damaged(s"${source.size} bytes are over the limit of $MaxBytes")
    val data = source.read(0, source.size).toArray
    Json.checkSeal(data, Prefix, what)
    Json.parse(data, what)
  }

  def isRandom(commitId: String): Boolean = commitId.matches("[0-9a-f]{32}")

  /** An id outside this range needs no look into the file. Random ones would span every range. */
  val ofHistory: Summary = commits => {
    val ids = commits.map(Json.text(_, "commit_id")).filterNot(isRandom).map(Words)
    Seq("version" -> commits.last.get("version"), "ids" -> range(ids))
  }

  val ofShards: Summary = entries => {
    val shards = entries.map(Shard(_))
    val ranges = shards.map(_.partition).transpose.map(column => range(column.flatten))
    Seq("rows" -> shards.map(_.rows).sum, "ranges" -> ranges)
  }

  private def range(values: Seq[Value]) =
    if (values.isEmpty) Nil else Seq(values.min, values.max).map(Value.toJson(_))
}
