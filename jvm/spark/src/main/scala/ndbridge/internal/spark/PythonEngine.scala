package ndbridge.internal.spark

import java.nio.charset.StandardCharsets.UTF_8

import scala.util.Try

import ndbridge.internal.TaskErrors
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.Json
import ndbridge.internal.stores.Store
import ndbridge.internal.table.{Condition, Job, Schema, Value, WriteSettings}
import org.apache.spark.sql.DataFrame

/** The JVM's half of Python's jvm engine, which calls it through the data source's options that
  * start with an underscore. Python commits, since its client has a conditional put where Hadoop
  * may have none.
  */
object PythonEngine {

  /** Throws unless this JVM sees the file that Python sees, and, if asked, can write beside it. */
  def reach(store: Store, path: String, writes: Boolean): Unit = {
    store.open(path).read(0, 1)
    if (writes) {
      val scratch = Store.newScratchPath()
      store.put(scratch, Bytes.wrap(Array[Byte](1)))
      Try(store.delete(scratch)) // a writer need not be allowed to delete
    }
  }

  /** Parses Python's filters on partitions, which come checked and with stored values. */
  def conditions(options: SourceOptions): Vector[Condition] =
    options.list("_filters").toVector.flatten.map { filter =>
      Condition(filter.get(0).asText, filter.get(1).asText, Value.keyOf(filter.get(2)).flatten)
    }

  /** The rows of a subset, as a bitmap for each shard that has any: see `ShardRows`. */
  def kept(options: SourceOptions): Option[Map[String, String]] =
    options.text("_kept").map(_ => options.byColumn("_kept")(_.textValue.trim))

  /** Writes the shards, and lists them in the file `reply`, since a save returns nothing. */
  def write(data: DataFrame, location: Location, settings: WriteSettings, request: String): Unit =
    TaskErrors.send {
      val document = Json.parse(request, "request")
      val expected = Schema.inferredFromJson(document.get("expected")).toOption
      val job = Job(settings, Json.text(document, "prefix"), expected)
      val written = Export.shards(data, location, job, describe = identity) // Python has the fields
      val reply = Bytes.wrap(written.toJson.getBytes(UTF_8))
      location.store.put(Json.text(document, "reply"), reply)
    }
}
