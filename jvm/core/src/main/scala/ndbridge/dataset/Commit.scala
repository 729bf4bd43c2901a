package ndbridge.dataset

import java.time.Instant
import java.time.temporal.ChronoUnit

import scala.annotation.tailrec
import scala.util.{Random, Try}

import ndbridge.{ConflictException, ExistsException, Log, StorageException}
import ndbridge.NdbridgeException.{about, invalid, prefixed, quoted}
import ndbridge.arrays.{Bytes, ColumnType, Conversion}
import ndbridge.dataset.Store.{Manifests, Shards}
import ndbridge.format.{Disk, Json}

/** The commit protocol: see "Committing" in FORMAT.md. */
private[ndbridge] final class Commit(store: Store, settings: WriteSettings) {
  private val TriesAfterFailure = 3
  private val mode = settings.mode
  private val id = settings.commitId.getOrElse(Disk.randomName())
  private val prefix = Disk.randomName().take(12)
  private val marker = Store.newScratchPath()
  private var mayHaveLanded = false

  /** Refuses what it can before any work, and skips the work if there is nothing to do. Returns
    * the version that holds this commit.
    */
  def run(write: Job => Written): Manifest = {
    val current = Manifest.current(store)
    if (current.isEmpty) checkFolderIsOurs()
    val manifest = current.filter(isSettled) match {
      case Some(settled) => skipped(settled)
      case None => writeAndCommit(current, write)
    }
    manifest.versionOf(id).filter(_ != manifest.version).fold(manifest)(Manifest.read(store, _))
  }

  private def skipped(current: Manifest): Manifest = {
    val cause = current.versionOf(id) match {
      case None => "there is a dataset already"
      case Some(version) =>
        val removal = current.history.find { commit =>
          commit.get("version").asLong > version && commit.get("mode").asText == "overwrite"
        }
        for (overwrite <- removal if mode == "append")
          throw new ConflictException(
            s"the commit id ${quoted(id)} made version $version, but version " +
              s"${overwrite.get("version")} overwrote its rows; append them under a new commit id"
          )
        s"the commit id ${quoted(id)} made version $version already"
    }
    Log.warning(s"nothing was written to ${store.location}: $cause")
    current
  }

  private def writeAndCommit(current: Option[Manifest], write: Job => Written): Manifest = {
    val base = current.filter(_ => mode == "append")
    val conversion = settings.conversion.over(base.fold(Conversion())(_.conversion))
    checkWritable()
    var isDataset = current.nonEmpty
    try {
      val written = write(Job(settings.copy(conversion = conversion), prefix, base.map(_.schema)))
      val found = written.schema.getOrElse(
        invalid("there were no batches, so no schema; give one batch of zero rows")
      )
      checkShards(written.shards)
      val manifest = finish(written.shards, Schema.settled(found, conversion.layouts), 0)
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

  @tailrec private def finish(shards: Vector[Shard], found: ColumnType, failures: Int): Manifest = {
    val outcome =
      try Right(attempt(shards, found))
      catch { case error: StorageException => Left(error) }
    outcome match {
      case Right(Some(manifest)) => manifest
      case Left(error) if failures == TriesAfterFailure =>
        throw prefixed(
          s"the commit may have landed, so retry with the commit id ${quoted(id)}",
          error
        )
      case _ => // a failed put may have landed all the same, which the history will show
        Thread.sleep(Random.nextInt(20 << 2 * failures).toLong)
        finish(shards, found, if (outcome.isLeft) failures + 1 else failures)
    }
  }

  private def attempt(shards: Vector[Shard], found: ColumnType): Option[Manifest] = {
    val current = Manifest.current(store)
    if (current.exists(isSettled)) {
      store.sync(Manifests) // a failed put may have stopped short of this
      current
    } else {
      val made = next(current, shards, found)
      val (data, wasInDoubt) = (made.toBytes, mayHaveLanded)
      mayHaveLanded = true
      val won =
        try put(Manifest.path(made.version), data)
        catch {
          case error: StorageException if store.isLocal => // where nothing lands late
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

  private def isSettled(current: Manifest): Boolean =
    current.versionOf(id).nonEmpty || mode == "ignore" || {
      if (mode == "error")
        throw new ExistsException(
          s"there is a dataset at ${store.location} already; " +
            "use the mode \"overwrite\", \"append\" or \"ignore\""
        )
      about(store.location)(Json.checkVersion(current.document, "writer"))
      false
    }

  private def checkFolderIsOurs(): Unit = {
    val foreign = Store.foreignNames(store)
    if (foreign.nonEmpty && Manifest.current(store).isEmpty) // unless a rival just committed
      throw new ExistsException(
        s"${store.location} is not a dataset, and holds other files such as " +
          s"${quoted(foreign.min)}; choose an empty or new folder"
      )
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
      throw new StorageException(
        s"${store.location}/${shard.path} is missing or not ${shard.bytes} bytes long, so " +
          "nothing was committed; every executor must see the same folder"
      )
    store.sync(Shards)
  }

  private def next(
      current: Option[Manifest],
      shards: Vector[Shard],
      found: ColumnType
  ): Manifest = {
    val base = current.filter(_ => mode == "append")
    val schema = base.fold(found)(old => Schema.appended(old.schema, found))
    val version = current.fold(1L)(_.version + 1)
    val now = Instant.now.truncatedTo(ChronoUnit.SECONDS).toString
    val record = Json.obj(
      "version" -> version,
      "commit_id" -> id,
      "mode" -> mode,
      "time" -> now,
      "rows" -> schema.rows
    )
    val asked = Some(settings.conversion).filterNot(_.isEmpty).map("conversion" -> Schema.toJson(_))
    new Manifest(
      Json.updated(
        base.fold(Json.updated(Json.versioned, asked.toSeq: _*))(_.document),
        "version" -> version,
        "history" -> (current.toVector.flatMap(_.history) :+ record),
        "schema" -> Schema.toJson(schema),
        "shards" -> (base.toVector.flatMap(old => Json.list(old.document, "shards")) ++ shards.map(
          _.toJson
        ))
      )
    )
  }
}
