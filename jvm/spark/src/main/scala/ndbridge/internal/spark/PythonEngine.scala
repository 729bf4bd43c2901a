package ndbridge.internal.spark

import java.nio.charset.StandardCharsets.UTF_8
import java.util.Base64

import scala.util.Try

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.internal.{TaskErrors, read}
import ndbridge.internal.arrays.{Bytes, DType}
import ndbridge.internal.format.Json
import ndbridge.internal.read.ReadView
import ndbridge.internal.stores.Store
import ndbridge.internal.table.{Condition, Job, Schema, Value, WriteSettings}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.types.{DataType, StructType}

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

  /** What Python asks of a read beyond the documented options.
    *
    * @param kept the rows of a subset, as a bitmap for each shard that has any: see `ShardRows`
    * @param numbered whether fields go by numbers, as Spark refuses names that differ only in case
    * @param countsStoredRows whether row numbers are those of the whole version
    * @param schema that of the rows as `view` shows them
    * @param texts the options that all but `seal` were read from, by which requests are compared
    */
  final case class Asked(
      seal: Option[String],
      kept: Option[Map[String, String]],
      numbered: Boolean,
      countsStoredRows: Boolean,
      view: ReadView,
      schema: Option[StructType],
      texts: Seq[Option[String]]
  )

  def asked(options: SourceOptions): Asked = {
    val shown = options.text("_view").map(Json.parse(_, "view"))
    val view = shown.fold(ReadView()) { json =>
      def fills(of: JsonNode) = Json.entries(of.get("fill")).toMap.map { case (name, file) =>
        name -> Base64.getDecoder.decode(file.asText).toVector
      }
      val stacks = Json.entries(json.get("stacks")).map { case (name, stack) =>
        val members = Json.list(stack, "members").map(_.asText)
        name -> read.Stack(members, DType.named(Json.text(stack, "dtype")), fills(stack))
      }
      ReadView(fills(json), Schema.conversionFromJson(json), stacks.toMap)
    }
    Asked(
      options.text("_seal"),
      options.text("_kept").map(_ => options.byColumn("_kept")(_.textValue.trim)),
      options.flag("_numbered").contains(true),
      options.flag("_source_rows").contains(true),
      view,
      shown.map(json => DataType.fromJson(Json.text(json, "schema")).asInstanceOf[StructType]),
      Seq("_kept", "_numbered", "_source_rows", "_view").map(options.text)
    )
  }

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
