package ndbridge.internal.epochs

import scala.util.Try

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.DamagedException
import ndbridge.internal.Errors._
import ndbridge.internal.format.Json
import ndbridge.internal.read.Rows
import ndbridge.internal.stores.Store
import ndbridge.internal.table.{History, Versions}

/** A place in an epoch, and all that its order depends on: see "Checkpoints" in FORMAT.md. */
object Checkpoints {
  private val Compared = Seq("seed", "streams", "rows", "subset", "window", "bytes")
  private val Keys = Seq("checkpoint", "epoch", "start", "datasets") ++ Compared

  def write(source: Rows, settings: BatchSettings, start: Long): String = {
    import settings.{seed, streams}
    val datasets = source.sourceRows.versions.map { r =>
      Json.obj(
        "path" -> r.store.location,
        "version" -> r.manifest.version,
        "crc32" -> r.manifest.seal
      )
    }
    val window = settings.window.orElse(Some(Order.MostWindowRows).filter(_ => streams.isEmpty))
    val point = Json.obj(
      "checkpoint" -> 1,
      "epoch" -> settings.epoch,
      "start" -> start,
      "datasets" -> datasets,
      "rows" -> source.rows,
      "subset" -> source.sourceRows.fingerprint,
      "seed" -> seed,
      "streams" -> streams,
      "window" -> window.filter(_ => seed.nonEmpty),
      "bytes" -> seed.flatMap(_ => streams).map(_ => settings.streamBytes.getOrElse(source.bytes))
    )
    Json.dump(point)
  }

  def parse(text: String): JsonNode =
    try {
      val saved = Json.parse(String.valueOf(text), "checkpoint")
      val isLater = Json.count(saved, "checkpoint") != 1
      val unknown = Json.entries(saved).filterNot(_._2.isNull).map(_._1).diff(Keys)
      if (isLater || unknown.diff(Seq("groups", "mix", "buckets")).nonEmpty)
        invalid("this checkpoint needs a later release of ndbridge")
      if (unknown.nonEmpty)
        invalid(s"this checkpoint uses ${listed(unknown)}, which only Python has; resume it there")
      if (!Keys.forall(saved.has) || versions(saved).isEmpty) damaged("it lacks a key")
      Seq("epoch", "start").foreach(Json.count(saved, _, Long.MaxValue))
      saved
    } catch {
      case _: DamagedException =>
        val found = Option(text).fold("null")(text => quoted(text.take(100)))
        invalid(s"expected the text that checkpoint() gave, found $found")
    }

  /** The version of this dataset, or of its original, in a checkpoint. None if the text is a tag. */
  def versionOf(store: Store, text: String): Option[Long] =
    Some(text).filter(_.trim.startsWith("{") && text.contains("\"checkpoint\"")).map { point =>
      val saved = Try(versions(Json.parse(point, "checkpoint"))).getOrElse(versions(parse(point)))
      val wanted = Some(saved.filter(_.path == store.location)).filter(_.nonEmpty).getOrElse(saved)
      def isThere(version: Version) =
        try Versions.find(store, Some(version.number), None).seal == version.seal
        catch { case _: NotFoundException if wanted.size > 1 => false }
      wanted.filter(isThere) match {
        case Seq(only) => only.number
        case found =>
          val advice =
            if (found.isEmpty) s"${store.location} is another dataset"
            else "open each by its number"
          invalid(s"the checkpoint is of ${saved.mkString(" and ")}; $advice")
      }
    }

  /** The settings at the checkpoint's place. Throws unless they give the order that it had. */
  def resumed(source: Rows, asked: BatchSettings, saved: JsonNode): BatchSettings =
    about("cannot resume") {
      def number(key: String) = Some(saved.get(key)).filter(_.isIntegralNumber)
      val streams = number("streams").map(_.asInt)
      val settings = asked.copy(
        window = asked.window.orElse(number("window").map(_.asInt)),
        streams = asked.streams.filterNot(_ == 1 && streams.isEmpty).orElse(streams),
        streamBytes = number("bytes").map(_.asLong).filter(_ > 0)
      )
      val (epoch, found) = (saved.get("epoch").asLong, parse(write(source, settings, 0)))
      if (settings.isStartGiven) invalid("give resume or start, not both")
      if (settings.isEpochGiven && settings.epoch != epoch)
        invalid(s"the checkpoint is of epoch $epoch, found ${settings.epoch}; run on with epochs")
      val (before, now) = (versions(saved), source.sourceRows.versions.map(_.manifest))
      val areSame = before.corresponds(now) { (was, is) =>
        if (was.number == is.version) was.seal == is.seal
        else History.hasRowsOf(is, was.number, was.seal, was.path)
      }
      if (!areSame) refuseVersions(before, versions(found))
      for (key <- Compared; (was, is) = (saved.get(key), found.get(key)) if was != is) {
        val difference = s"$key ${shown(was)}, found ${shown(is)}"
        if (Seq("rows", "subset", "bytes").contains(key))
          invalid(
            s"the checkpoint is of another subset of the rows ($difference); choose them as before"
          )
        val method = if (key == "seed") "shuffled" else key
        val advice = if (was.isNull) s"leave out $method" else s"call $method(${shown(was)})"
        invalid(s"the checkpoint was made with $difference; $advice")
      }
      settings.copy(epoch = epoch, start = saved.get("start").asLong, resume = None)
    }

  private def shown(value: JsonNode) = if (value.isNull) "none" else value.toString.take(100)

  private final case class Version(number: Long, seal: String)(val path: String) {
    override def toString: String = s"version $number of ${quoted(path.take(200))}"
  }

  private def versions(point: JsonNode) = Json.list(point, "datasets").map { dataset =>
    Version(Json.count(dataset, "version"), Json.text(dataset, "crc32"))(Json.text(dataset, "path"))
  }

  private def refuseVersions(saved: Seq[Version], found: Seq[Version]): Nothing = {
    val advice =
      if (saved.map(_.number) == found.map(_.number))
        ", which is another dataset or was made anew; open the one that it was made of"
      else saved.map(v => s"OpenOptions.version(${v.number})").mkString("; use ", " and ", "")
    invalid(
      s"the checkpoint is of ${saved.mkString(" and ")}, found ${found.mkString(" and ")}$advice"
    )
  }
}
