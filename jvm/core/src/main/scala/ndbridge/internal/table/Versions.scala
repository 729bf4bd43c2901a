package ndbridge.internal.table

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
  // Without a log it stands in for the hint, which would only cost readers requests.
  private val Witness = s"${Store.Manifests}/reached"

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
  def leaveHint(store: Store, manifest: Manifest): Unit = if (manifest.version > 1) {
    val number = Bytes.wrap(padded(manifest.version).getBytes(US_ASCII))
    Try(store.replace(if (manifest.uses(Features.Log)) Hint else Witness, number))
  }

  /** Throws if a commit has left word of a later version than any manifest has. */
  def checkNewestIsThere(store: Store): Unit =
    for (file <- Seq(Hint, Witness); version <- numberIn(store, file))
      if (store.size(path(version)).isEmpty && list(store).forall(_._1 < version))
        damaged(s"${loss(store, file, version)}; restore it, or delete $file to give up its rows")

  private def numberIn(store: Store, file: String) =
    Try(new String(store.snapshot(file).read(0, 20).toArray, US_ASCII).toLong).toOption

  private def loss(store: Store, file: String, version: Long) =
    s"${store.location}/${path(version)} is missing, though $file says that version $version " +
      "was committed"

  /** A long history is too slow to list, so this searches on from a hint where there is one. */
  private def latest(store: Store): Option[Long] = {
    def exists(version: Long) = store.size(path(version)).nonEmpty
    @tailrec def search(found: Long, step: Long, grows: Boolean): Long =
      if (step == 0) found
      else if (!exists(found + step)) search(found, step / 2, grows = false)
      else search(found + step, if (grows) 2 * step else step / 2, grows)
    val hint = numberIn(store, Hint)
    hint.filter(exists).map(search(_, 1, grows = true)).orElse {
      val listed = list(store).lastOption.map(_._1)
      for (told <- hint; last <- listed if told > last)
        warn(s"${loss(store, Hint, told)}; going on from version $last")
      listed
    }
  }

  /** None if it has expired. */
  def read(log: Log, version: Long): Option[Manifest] = Store.read(log.store, path(version)) {
    source =>
      about(s"${log.store.location}/${path(version)}") {
        val document = Log.unsealed(source, "manifest")
        Features.check(document, Readers)
        if (Json.count(document, "version") != version)
          damaged(s"the manifest says that it is version ${document.get("version")}")
        val hasExpired =
          document.path("expired").booleanValue && Features.uses(document, Features.Log)
        if (hasExpired) None
        else Some(new Manifest(document, log, Some(Json.text(document, "crc32"))))
      }
  }

  def current(log: Log): Option[Manifest] = latest(log.store).flatMap { version =>
    // It may have expired since it was found.
    read(log, version).orElse(
      if (latest(log.store).contains(version)) expired(version) else current(log)
    )
  }

  /** Without a log, a vacuum leaves the manifest of a version whose shards it deletes. */
  def freedShard(manifest: Manifest): Option[String] = {
    val store = manifest.log.store
    if (manifest.uses(Features.Log) || store.size(path(manifest.version + 1)).isEmpty) None
    else {
      val present = store.list(Store.Shards).keySet.map(name => s"${Store.Shards}/$name")
      val files = manifest.listedShards().flatMap(_.files.keys)
      files.find(file => !present(file) && store.size(file).isEmpty)
    }
  }

  /** Throws if the version was vacuumed, or if it is not the one with this `seal`. */
  def find(store: Store, version: Option[Long], seal: Option[String] = None): Manifest = {
    val log = new Log(store)
    val asked =
      try version.map(read(log, _))
      catch { case _: NotFoundException => None }
    val found = asked.map(_.getOrElse(expired(version.get))).getOrElse {
      def absent = notFound(s"there is no dataset at ${store.location}: it has no manifest")
      val last = current(log).getOrElse(absent)
      for (wanted <- version if wanted != last.version)
        notFound(s"${store.location} has no version $wanted; the latest is ${last.version}")
      last
    }
    if (seal.exists(_ != found.seal))
      notFound(
        s"version ${found.version} of ${store.location} is not the one that was opened, since " +
          "the dataset was deleted and made anew; open it again"
      )
    for (number <- version; file <- freedShard(found))
      about(store.location)(expired(number, s"; or else its $file was lost"))
    found
  }

  /** The version that has this tag now. */
  def tagged(store: Store, tag: String): Long = {
    val tags = find(store, None).tags
    def all = listed(tags.keys.toVector.sorted)
    tags.getOrElse(tag, notFound(s"${store.location} has no tag ${quoted(tag)}; the tags are $all"))
  }

  def expired(version: Long, more: String = ""): Nothing =
    notFound(s"version $version has expired, and a vacuum has freed it$more")
}
