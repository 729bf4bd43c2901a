package ndbridge.internal.dataset

import java.time.Instant
import java.time.temporal.ChronoUnit

import scala.annotation.tailrec
import scala.util.{Random, Try}

import ndbridge.{Compression, ConflictException, StoreException, WriteMode}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, ColumnType, Conversion}
import ndbridge.internal.format.{Disk, Features, Json, Writers}
import ndbridge.internal.stores.Store
import ndbridge.internal.stores.Store.{Manifests, Shards}

/** The commit protocol: see "Committing" in FORMAT.md. */
final class Commit(store: Store, settings: WriteSettings) {
  private val TriesAfterFailure = 3
  private val mode = settings.mode
  private val id = settings.commitId.getOrElse(Disk.randomName())
  private val prefix = Disk.randomName().take(12)
  private val marker = Store.newScratchPath()
  private var mayHaveLanded = false // whether a manifest may list our shards
  private var compression = Compression.NONE

  /** Checks the mode and the store, calls `write` for the shards unless the commit is there
    * already, and commits them. Returns the version that holds this commit.
    */
  def run(write: Job => Written): Manifest = {
    val current = Manifest.current(store)
    if (current.isEmpty) checkFolderIsOurs()
    val manifest = current.filter(needsNoWrite) match {
      case Some(existing) => skipped(existing)
      case None => writeAndCommit(current, write)
    }
    manifest.versionOf(id).filter(_ != manifest.version).fold(manifest)(Manifest.read(store, _))
  }

  private def skipped(current: Manifest): Manifest = {
    val cause = current.versionOf(id) match {
      case None => "there is a dataset already"
      case Some(version) =>
        val made = s"the commit id ${quoted(id)} made version $version"
        val overwrites = current.history.filter(c => c.version > version && c.mode == "overwrite")
        for (later <- overwrites if mode == WriteMode.APPEND) {
          val problem = s"$made, but version ${later.version} overwrote its rows"
          throw new ConflictException(s"$problem; append them under a new commit id")
        }
        s"$made already"
    }
    warn(s"nothing was written to ${store.location}: $cause")
    current
  }

  private def writeAndCommit(current: Option[Manifest], write: Job => Written): Manifest = {
    val base = current.filter(_ => mode == WriteMode.APPEND)
    val conversion = settings.conversion.over(base.fold(Conversion())(_.conversion))
    compression = settings.compression.orElse(current.map(_.compression)).getOrElse(compression)
    val inherited = settings.copy(conversion = conversion, compression = Some(compression))
    checkWritable()
    var isDataset = current.nonEmpty
    try {
      val written = write(Job(inherited, prefix, base.map(_.schema)))
      def noBatches = invalid("there were no batches, so no schema; give one batch of zero rows")
      val found = written.schema.toOption.getOrElse(noBatches)
      checkShards(written.shards)
      val manifest = finish(written, Schema.withViews(found, conversion.layouts), 0)
      isDataset = true
      if (mayHaveLanded) manifest else skipped(manifest)
    } finally {
      if (!mayHaveLanded) Try(discardShards())
      // After a failed first write, the marker tells vacuum that no manifest was lost.
      if (isDataset) Try(store.delete(marker)) // a writer need not be allowed to delete
    }
  }

  private def discardShards(): Unit =
    for (name <- store.list(Shards).keys if name.startsWith(prefix)) store.delete(s"$Shards/$name")

  @tailrec private def finish(written: Written, found: ColumnType, failures: Int): Manifest = {
    val outcome =
      try Right(attempt(written, found))
      catch { case error: StoreException if !error.isInstanceOf[ExistsException] => Left(error) }
    outcome match {
      case Right(Some(manifest)) => manifest
      case Left(error) if failures == TriesAfterFailure =>
        val advice = s"the commit may have landed, so retry with the commit id ${quoted(id)}"
        about(advice)(throw error)
      case _ => // a failed put may have landed all the same, which the history will show
        Thread.sleep(Random.nextInt(20 << 2 * failures).toLong)
        finish(written, found, if (outcome.isLeft) failures + 1 else failures)
    }
  }

  private def attempt(written: Written, found: ColumnType): Option[Manifest] = {
    val current = Manifest.current(store)
    if (current.exists(needsNoWrite)) {
      store.sync(Manifests) // a failed put may have stopped short of this
      current
    } else {
      val made = next(current, written, found)
      val (data, wasInDoubt) = (made.toBytes, mayHaveLanded)
      mayHaveLanded = true
      val won =
        try put(Manifest.path(made.version), data)
        catch {
          case error: StoreException if store.isLocal => // where nothing lands late
            mayHaveLanded = wasInDoubt || isListed
            throw error
        }
      // A client that retries may be refused because of its own first try.
      mayHaveLanded = won || wasInDoubt || isListed
      Some(made).filter(_ => won)
    }
  }

  private def isListed: Boolean = Manifest.current(store).exists(_.versionOf(id).nonEmpty)

  private def put(path: String, data: Bytes): Boolean =
    if (!settings.singleWriter) store.putIfAbsent(path, data)
    else {
      store.publish(path, data)
      true
    }

  /** Whether this write has nothing left to do. Throws if it may not change the dataset. */
  private def needsNoWrite(current: Manifest): Boolean =
    current.versionOf(id).nonEmpty || mode == WriteMode.IGNORE || {
      val advice = "use the mode \"overwrite\", \"append\" or \"ignore\""
      if (mode == WriteMode.ERROR)
        throw new ExistsException(s"there is a dataset at ${store.location} already; $advice")
      about(store.location)(Features.check(current.document, Writers))
      false
    }

  private def checkFolderIsOurs(): Unit = {
    val foreign = Store.foreignNames(store)
    def problem = s"is not a dataset, and holds other files such as ${quoted(foreign.min)}"
    if (foreign.nonEmpty && Manifest.current(store).isEmpty) // unless a rival just committed
      throw new ExistsException(s"${store.location} $problem; choose an empty or new folder")
  }

  private def checkWritable(): Unit = {
    val data = Bytes.wrap(Array[Byte](1))
    put(marker, data)
    if (!settings.singleWriter && store.putIfAbsent(marker, data)) {
      Try(store.delete(marker))
      Store.noConditionalPut(store.location)
    }
  }

  private def checkShards(shards: Vector[Shard]): Unit = if (shards.nonEmpty) {
    val present = store.list(Shards).map { case (name, entry) => s"$Shards/$name" -> entry.size }
    for (shard <- shards if !present.get(shard.path).contains(shard.bytes))
      throw new StoreException(
        s"${store.location}/${shard.path} is missing or not ${shard.bytes} bytes long, so " +
          "nothing was committed; every executor must see the same folder"
      )
    store.sync(Shards)
  }

  private def next(current: Option[Manifest], written: Written, found: ColumnType): Manifest = {
    val base = current.filter(_ => mode == WriteMode.APPEND)
    val schema = base.fold(found)(old => Schema.appended(old.schema, found))
    val version = current.fold(1L)(_.version + 1)
    val now = Instant.now.truncatedTo(ChronoUnit.SECONDS).toString
    val commit = Json.obj("version" -> version, "commit_id" -> id, "mode" -> mode)
    val record = Json.updated(commit, "time" -> now, "rows" -> schema.counts.rows)
    val asked = Some(settings.conversion).filterNot(_.isEmpty).map("conversion" -> Schema.toJson(_))
    val start = base.fold(Json.updated(Features.plain, asked.toSeq: _*))(_.document)
    def kept(from: Option[Manifest], key: String) =
      from.toVector.flatMap(m => Json.list(m.document, key))
    val document = Json.updated(
      Features.declare(start, Set(Features.Zstd).filter(_ => compression == Compression.ZSTD)),
      "version" -> version,
      "history" -> (kept(current, "history") :+ record),
      "schema" -> Schema.toJson(schema),
      "shards" -> (kept(base, "shards") ++ written.shards.map(_.toJson))
    )
    if (compression == Compression.ZSTD) document.put("compression", "zstd")
    else document.remove("compression")
    new Manifest(document)
  }
}
