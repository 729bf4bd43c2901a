package ndbridge.internal.table

import java.net.{URLDecoder, URLEncoder}
import java.nio.file.Paths

import scala.util.Try

import ndbridge.internal.Errors._

/** Stamps that say which version some rows were read from, so that writing them back is guarded. A
  * stamp is text, and stands in a DataFrame's plan. provenance.py writes and reads the same text.
  */
object Provenance {
  private val Stamp = """ndbridge (\S+) (latest|viewed) version (\d+) \(([0-9a-f]{8})\)""".r
  private val Server = """[A-Za-z][A-Za-z0-9+.-]*://[^/]*""".r

  /** The stamp of rows that were read as the "latest" version, or "viewed" through options. */
  def stampOf(manifest: Manifest, kind: String = "latest"): String = {
    val encoded = URLEncoder.encode(manifest.log.store.location, "UTF-8")
    val location = encoded.replace("+", "%20").replace("%2F", "/").replace("%3A", ":")
    s"ndbridge $location $kind version ${manifest.version} (${manifest.seal})"
  }

  /** The part of a location that is the same however its server or its links are spelled. */
  def folderOf(location: String): String = Server.findPrefixOf(location) match {
    case Some(server) => location.stripPrefix(server)
    case None => Try(Paths.get(location).toRealPath().toString).getOrElse(location)
  }

  /** Refuses rows that view options have changed, where they would replace the stored ones. */
  def checkIsNotViewed(text: String, log: Log): Unit = if (
    versionRead(text, log, "viewed").nonEmpty
  )
    invalid(
      s"these rows of ${log.store.location} were opened with view options such as fill or dtype, " +
        "so writing them over it would lose what is stored; write them to another path, or open " +
        "them without those options"
    )

  /** The oldest version of the log's dataset that a stamp of this kind names. */
  def versionRead(text: String, log: Log, kind: String = "latest"): Option[Long] = {
    val folder = folderOf(log.store.location)
    val stamps = Stamp.findAllMatchIn(text).map(_.subgroups).toVector.distinct.collect {
      case List(location, `kind`, version, seal)
          if Try(folderOf(URLDecoder.decode(location, "UTF-8"))).toOption.contains(folder) =>
        version.toLong -> seal
    }
    stamps.sorted.collectFirst { case (version, seal) if mayHave(log, version, seal) => version }
  }

  /** Whether the stamp may be of this dataset, and not of one at that path of another bucket. */
  private def mayHave(log: Log, version: Long, seal: String): Boolean =
    try Versions.read(log, version).forall(_.seal == seal)
    catch { case _: NotFoundException => false }
}
