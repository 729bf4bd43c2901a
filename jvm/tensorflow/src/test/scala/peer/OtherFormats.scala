package peer

import java.io.{BufferedReader, FileInputStream, FileOutputStream, InputStreamReader, PrintStream}
import java.nio.charset.StandardCharsets.UTF_8

import scala.jdk.CollectionConverters._
import scala.util.Using

import ndbridge.shaded.jackson.databind.{JsonNode, ObjectMapper}
import ndbridge._
import ndbridge.internal.TaskErrors
import ndbridge.tensorflow.TfRecordFile

/** Loads and saves other formats, by `Peer`'s protocol. Arrays come and go as the file `ours`. */
object OtherFormats {
  def main(arguments: Array[String]): Unit = {
    val (mapper, out) = (new ObjectMapper, new PrintStream(System.out, true, UTF_8))
    new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines.forEach { line =>
      val reply = mapper.createObjectNode
      try {
        answer(mapper.readTree(line))
        reply.put("result", true)
      } catch {
        case error: NdbridgeException =>
          reply.put("error", error.getMessage).put("kind", TaskErrors.kindOf(error))
        case stray: Throwable =>
          reply.put("stray", s"$stray at ${stray.getStackTrace.take(8).toSeq}")
      }
      out.println(reply)
    }
  }

  private def answer(request: JsonNode): Unit = {
    def text(name: String) = request.get(name).asText
    def in(load: FileInputStream => NdData) = Using.resource(new FileInputStream(text("path"))) {
      stream =>
        keep(load(stream))
        stream.available() // fails if it was closed
    }
    def out(save: FileOutputStream => Unit) = Using.resource(new FileOutputStream(text("path"))) {
      stream =>
        save(stream)
        stream.getChannel.position() // fails if it was closed
    }
    def keep(data: NdData) = if (request.has("ours")) NdFile.save(text("ours"), data)
    def data = NdFile.load(text("ours"))
    val path = text("path")
    text("do") match {
      case "load ours" => NdFile.load(path)
      case "load idx" if request.has("entry") => keep(IdxFile.load(path, text("entry")))
      case "load idx" => keep(IdxFile.load(path))
      case "load npz" => keep(NpzFile.load(path))
      case "load csv" => keep(CsvFile.load(path, options(request)))
      case "load tfrecord" => keep(TfRecordFile.load(path))
      case "load idx stream" => in(IdxFile.load(_))
      case "load npz stream" => in(NpzFile.load(_))
      case "load csv stream" => in(CsvFile.load(_))
      case "load tfrecord stream" => in(TfRecordFile.load(_))
      case "save npz" => NpzFile.save(path, data)
      case "save csv" => CsvFile.save(path, data, options(request))
      case "save tfrecord" => TfRecordFile.save(path, data)
      case "save npz stream" => out(NpzFile.save(_, data))
      case "save csv stream" => out(CsvFile.save(_, data))
      case "save tfrecord stream" => out(TfRecordFile.save(_, data))
    }
  }

  private def options(request: JsonNode) = request.fields.asScala.foldLeft(new CsvOptions) {
    (options, entry) =>
      val value = entry.getValue
      entry.getKey match {
        case "delimiter" => options.delimiter(value.asText.head)
        case "decimal" => options.decimal(value.asText.head)
        case "header" => options.header(value.asBoolean)
        case "encoding" => options.encoding(value.asText)
        case "skip_rows" => options.skipRows(value.asInt)
        case "nulls" => options.nulls(value.asScala.map(_.asText).toSeq: _*)
        case "dtypes" =>
          value.fields.asScala.foldLeft(options)((all, e) => all.dtype(e.getKey, e.getValue.asText))
        case _ => options
      }
  }
}
