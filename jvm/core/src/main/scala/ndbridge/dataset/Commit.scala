package ndbridge.dataset

import java.time.Instant
import java.time.temporal.ChronoUnit

import scala.annotation.tailrec
import scala.util.{Random, Try}

import ndbridge.{ExistsException, StorageException}
import ndbridge.NdbridgeException.{about, prefixed, quoted}
import ndbridge.arrays.{Bytes, ColumnType}
import ndbridge.dataset.Store.{Manifests, Shards}
import ndbridge.format.{Disk, Json}

/** The commit protocol: see "Committing" in FORMAT.md. */
private[ndbridge] final class Commit(store: Store, settings: WriteSettings) {
  private val TriesAfterFailure = 3
  private val mode = settings.mode
  private val id = settings.commitId.getOrElse(Disk.randomName())

  /** Refuses what it can before any work, and skips the work if there is nothing to do. `write`
    * gets the schema that is appended to. Returns the version that holds this commit.
    */
  def run(write: Option[ColumnType] => (Vector[Shard], ColumnType)): Manifest = {
    val current = Manifest.current(store)
    if (current.isEmpty) checkFolderIsOurs()
    val manifest = current.filter(isSettled).getOrElse {
      checkWritable()
      val (shards, found) = write(current.filter(_ => mode == "append").map(_.schema))
      checkShards(shards)
      finish(shards, Schema.settled(found, settings.conversion.layouts), 0)
    }
    manifest.versionOf(id).filter(_ != manifest.version).fold(manifest)(Manifest.read(store, _))
  }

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
    } else
      Some(next(current, shards, found)).filter(made =>
        put(Manifest.path(made.version), made.toBytes)
      )
  }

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
    val foreign = store.list("").keys.filterNot(Set(Shards, Manifests)) ++
      store.list(Shards).keys.filterNot(Store.isShard) ++
      store.list(Manifests).keys.filterNot(Store.isScratch)
    if (foreign.nonEmpty && Manifest.current(store).isEmpty) // unless a rival just committed
      throw new ExistsException(
        s"${store.location} is not a dataset, and holds other files such as " +
          s"${quoted(foreign.min)}; choose an empty or new folder"
      )
  }

  private def checkWritable(): Unit = {
    val (probe, data) = (Store.newScratchPath(), Bytes.wrap(Array[Byte](1)))
    put(probe, data)
    val replaced = !settings.singleWriter && store.putIfAbsent(probe, data)
    Try(store.delete(probe)) // a writer need not be allowed to delete
    if (replaced) Store.noConditionalPut(store.location)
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
    new Manifest(
      Json.updated(
        base.fold(Json.versioned)(_.document),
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
