package ndbridge.internal.dataset

import java.nio.charset.StandardCharsets.US_ASCII

import scala.annotation.tailrec
import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.{Features, Json, Readers}
import ndbridge.internal.stores.{Entry, Store}

/** Finds and reads a dataset's manifests. */
object Versions {
  private val Hint = s"${Store.Manifests}/latest"

  def path(version: Long): String = s"${Store.Manifests}/${padded(version)}.json"

  // Not `format`, whose digits depend on the locale.
  def padded(number: Long): String = ("0" * 20 + number).takeRight(20)

  /** Takes the place of an expired manifest, so that no slow writer can have its number. */
  def tombstone(version: Long): Bytes = {
    val features = Features.declare(Features.plain, Set(Features.Log))
    Log.seal(Json.updated(features, "version" -> version, "expired" -> true))
  }

  /** Oldest first. */
  def list(store: Store): Vector[(Long, Entry)] =
    store.list(Store.Manifests).toVector.sortBy(_._1).collect {
      case (name, entry) if name.matches("[0-9]{20}\\.json") =>
        BigInt(name.take(20)).min(Long.MaxValue).toLong -> entry
    }

  /** An old hint, or none, only makes the search longer. */
  def leaveHint(store: Store, version: Long): Unit =
    Try(store.replace(Hint, Bytes.wrap(padded(version).getBytes(US_ASCII))))

  /** A long history is too slow to list, so this searches on from a hint where there is one. */
  private def latest(store: Store): Option[Long] = {
    def exists(version: Long) = store.size(path(version)).nonEmpty
    @tailrec def search(found: Long, step: Long, grows: Boolean): Long =
      if (step == 0) found
      else if (!exists(found + step)) search(found, step / 2, grows = false)
      else search(found + step, if (grows) 2 * step else step / 2, grows)
    val hint = Try(new String(store.open(Hint).read(0, 20).toArray, US_ASCII).toLong).toOption
    hint.filter(exists).map(search(_, 1, grows = true)).orElse(list(store).lastOption.map(_._1))
  }

  /** None if it has expired. */
  def read(log: Log, version: Long): Option[Manifest] = {
    val source = log.store.open(path(version))
    about(s"${log.store.location}/${path(version)}") {
      val document = Log.unsealed(source, "manifest")
      Features.check(document, Readers)
      if (Json.count(document, "version") != version)
        damaged(s"the manifest says that it is version ${document.get("version")}")
      val hasExpired =
        document.path("expired").booleanValue && Features.uses(document, Features.Log)
      if (hasExpired) None else Some(new Manifest(document, log))
    }
  }

  def current(log: Log): Option[Manifest] = latest(log.store).flatMap { version =>
    // It may have expired since it was found.
    read(log, version).orElse(
      if (latest(log.store).contains(version)) expired(version) else current(log)
    )
  }

  def find(store: Store, version: Option[Long]): Manifest = {
    val log = new Log(store)
    version.filter(number => store.size(path(number)).nonEmpty) match {
      case Some(number) => read(log, number).getOrElse(expired(number))
      case None =>
        def absent = notFound(s"there is no dataset at ${store.location}: it has no manifest")
        val last = current(log).getOrElse(absent)
        for (wanted <- version if wanted != last.version)
          notFound(s"${store.location} has no version $wanted; the latest is ${last.version}")
        last
    }
  }

  private def expired(version: Long) =
    notFound(s"version $version has expired, and a vacuum has freed it")
}
