package ndbridge.internal.table

import java.nio.charset.StandardCharsets.US_ASCII

import scala.annotation.tailrec
import scala.util.Try

import ndbridge.{DamagedException, StoreException}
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

  /** The bytes that replace an expired manifest, so that no slow writer can take its number. */
  def tombstone(version: Long): Bytes = {
    val features = Features.declare(Features.plain, Set(Features.Log))
    Log.seal(Json.updated(features, "version" -> version, "expired" -> true))
  }

  /** The manifests in a listing of their folder, by version, oldest first. */
  def among(listing: Map[String, Entry]): Vector[(Long, Entry)] =
    listing.toVector.sortBy(_._1).collect {
      case (name, entry) if name.matches("[0-9]{20}\\.json") =>
        BigInt(name.take(20)).min(Long.MaxValue).toLong -> entry
    }

  /** Lists the folder of manifests, and throws if the store has left out one that exists. */
  def completeListing(store: Store): Map[String, Entry] = {
    val current = searchForLastVersion(store, latest(store).getOrElse(0L))
    val listing = store.list(Store.Manifests)
    val listed = among(listing).map(_._1).toSet
    for (version <- current to 1L by -1L if !listed(version))
      if (version == current || exists(store, version))
        throw new StoreException(
          s"the listing of ${store.location}/${Store.Manifests} lacks version $version, so it " +
            "cannot be trusted; try again"
        )
    listing
  }

  /** Records the latest version for readers. An old hint, or none, only slows their search. */
  def leaveHint(store: Store, manifest: Manifest): Unit = if (manifest.version > 1) {
    val number = Bytes.wrap(padded(manifest.version).getBytes(US_ASCII))
    Try(store.replace(if (manifest.uses(Features.Log)) Hint else Witness, number))
  }

  /** Throws if the folder holds shards, but neither a manifest nor the marker of a first write. */
  def checkOnlyManifestIsNotLost(store: Store): Unit = {
    val shards = store.list(Store.Shards).keys.map(name => s"${Store.Shards}/$name")
    if (
      shards.nonEmpty && store.list(Store.Manifests).isEmpty && shards.exists(
        store.size(_).nonEmpty
      )
    )
      damaged(
        s"${store.location} holds shards, but its manifests are missing; restore them, or delete " +
          "the folder to give up its rows"
      )
  }

  /** Reads the version in a hint file, or gives None if it is absent or is being replaced. */
  private def numberIn(store: Store, file: String): Option[Long] =
    try {
      val source = store.snapshot(file)
      val text = new String(source.read(0, math.min(source.size, 21)).toArray, US_ASCII)
      Some(text).filter(_.length == 20).flatMap(digits => Try(digits.toLong).toOption)
    } catch { case _: NotFoundException | _: DamagedException => None }

  private def exists(store: Store, version: Long) = store.size(path(version)).nonEmpty

  /** Finds the highest version by asking for single manifests after this one. */
  @tailrec private def searchForLastVersion(
      store: Store,
      found: Long,
      step: Long = 1,
      grows: Boolean = true
  ): Long =
    if (step == 0) found
    else if (!exists(store, found + step))
      searchForLastVersion(store, found, step / 2, grows = false)
    else searchForLastVersion(store, found + step, if (grows) 2 * step else step / 2, grows)

  /** Finds the highest version, and throws if a commit has left word of a higher one. A long history
    * is too slow to list, so this searches on from a hint where there is one.
    */
  private def latest(store: Store): Option[Long] = {
    val hint = numberIn(store, Hint)
    hint.filter(exists(store, _)).map(searchForLastVersion(store, _)).orElse {
      val listing = store.list(Store.Manifests)
      val listed = among(listing).lastOption.map(_._1)
      val mayHaveWitness = listing.isEmpty || listing.contains(Witness.split('/').last)
      val file = if (hint.isEmpty && mayHaveWitness) Witness else Hint
      val told =
        (if (file == Hint) hint else numberIn(store, file)).filter(_ > listed.getOrElse(0L))
      // It may have been committed after the listing.
      for (version <- told if !exists(store, version))
        damaged(
          s"${store.location}/${path(version)} is missing, though $file says that version $version " +
            s"was committed; restore it, or delete $file to give up its rows"
        )
      told.map(searchForLastVersion(store, _)).orElse(listed)
    }
  }

  /** Reads a version's manifest, or gives None if it has expired. */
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

  /** Finds a shard of this version that a vacuum deleted. Without a log, the manifest stays. */
  def freedShard(manifest: Manifest): Option[String] = {
    val store = manifest.log.store
    if (manifest.uses(Features.Log) || store.size(path(manifest.version + 1)).isEmpty) None
    else {
      val present = store.list(Store.Shards).keySet.map(name => s"${Store.Shards}/$name")
      val files = manifest.listedShards().flatMap(_.files.keys)
      files.find(file => !present(file) && store.size(file).isEmpty)
    }
  }

  /** Reads a version, or the latest. Throws if it was vacuumed, or has another `seal`. */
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
