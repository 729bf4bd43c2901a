package ndbridge.internal.table

import scala.annotation.tailrec
import scala.util.{Random, Try}

import ndbridge.{Compression, ConflictException, Layout, StoreException, WriteMode}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, ColumnType, Conversion}
import ndbridge.internal.format.{Disk, Features, Json, Writers}
import ndbridge.internal.stores.Store
import ndbridge.internal.stores.Store.{Manifests, Shards}
import ndbridge.internal.table.Operation.versionOf

/** The commit protocol: see "Committing" in FORMAT.md. */
final class Commit(store: Store, settings: WriteSettings) {
  private val TriesAfterFailure = 3
  private val MostFilesCheckedSingly = 32
  private val mode = settings.mode
  private val id = settings.commitId.getOrElse(Disk.randomName())
  private val marker = new Marker(store)
  private var ifVersion = settings.ifVersion
  private var mayHaveLanded = false // whether a manifest may list our shards
  private var searched = 0L // no version up to this one has our id
  private val log = new Log(store)

  /** Checks the mode and the store, calls `write` for the shards unless the commit is there
    * already, and commits them. Returns the version that holds this commit. `stamps` is a text that
    * holds the stamps of the rows, which give the default of `ifVersion`.
    */
  def run(write: Job => Written, stamps: => String = ""): Manifest = {
    if (settings.merges && !settings.keepsRows)
      invalid("the schema mode \"merge\" needs the mode \"append\" or \"replace\"")
    if (settings.replaceWhere.nonEmpty && mode != WriteMode.REPLACE)
      invalid("replaceWhere needs the mode \"replace\"")
    if (settings.ifVersion.nonEmpty && !settings.dropsRows)
      invalid("ifVersion needs the mode \"replace\" or \"overwrite\", since no other drops rows")
    val current = Versions.current(log)
    val version = current.fold(0L)(_.version)
    if (current.isEmpty) checkFolderIsOurs()
    if (settings.commitId.isEmpty) searched = version
    ourVersion(current.filter(needsNoWrite).map(warnOfSkippedWrite).getOrElse {
      searched = version
      if (current.nonEmpty && settings.dropsRows) {
        val text = stamps
        Provenance.checkIsNotViewed(text, log)
        ifVersion = ifVersion.orElse(Provenance.versionRead(text, log))
      }
      checkIfVersionEarly(current)
      commit(current)(job => operationOf(job, write(job), current))
    })
  }

  /** The version that this commit made, which is not the latest if a lost answer let rivals in. */
  private def ourVersion(manifest: Manifest): Manifest = {
    val ours = find(manifest).map(versionOf).filter(_ != manifest.version)
    ours.flatMap(Versions.read(log, _)).filter(Versions.freedShard(_).isEmpty).getOrElse(manifest)
  }

  /** Drops the partitions that meet the condition. If there are none, it commits nothing. */
  def delete(condition: Condition): Manifest = {
    val current = Versions.find(store, None)
    val (names, schema) = (current.partitionBy, current.schema)
    about(store.location)(Features.check(current.document, Writers))
    if (!schema.names.contains(condition.column)) noColumn(condition.column, schema.names)
    if (!names.contains(condition.column))
      invalid(
        s"delete drops whole partitions, so it takes one of the columns ${listed(names)}, found " +
          s"${quoted(condition.column)}; to delete rows by another column, use Python's delete"
      )
    val where = new Where(Seq(condition), names, current.described)
    searched = current.version
    val operation = Replace(names, schema, Written(), Some(where), "delete")
    if (!current.listedShards().exists(shard => where.holds(shard.partition))) current
    else ourVersion(commit(Some(current))(_ => operation))
  }

  /** Checks `ifVersion` before rows are written, when only `replaceWhere` tells what will go. */
  private def checkIfVersionEarly(current: Option[Manifest]): Unit = for (version <- ifVersion) {
    val where = current.filter(_ => settings.replaceWhere.nonEmpty).flatMap { last =>
      Try(new Where(settings.replaceWhere, last.partitionBy, last.described)).toOption
    }
    val drops = (key: Value.Key) => where.exists(_.holds(key))
    Operation.checkUnchanged(version, Some(drops).filter(_ => settings.keepsRows), current)
  }

  /** Finds this commit in the history. An overwrite skips damaged history, which it drops. */
  private def find(manifest: Manifest) =
    manifest.history(searched, Some(id), mode == WriteMode.OVERWRITE).headOption

  private def warnOfSkippedWrite(current: Manifest): Manifest = {
    val cause = find(current).fold("there is a dataset already") { ours =>
      if (settings.keepsRows && !settings.isReplayable) Operation.check(Rerun(ours), current)
      s"the commit id ${quoted(id)} made version ${versionOf(ours)} already"
    }
    warn(s"nothing was written to ${store.location}: $cause")
    current
  }

  /** The settings, with what they leave open filled in from the dataset. */
  private def fullSettings(current: Option[Manifest], base: Option[Manifest]): WriteSettings = {
    for (has <- base.map(_.partitionBy); asked <- settings.partitionBy if asked != has)
      mismatch(
        s"the dataset is partitioned by ${listed(has)}, and only an overwrite can change that " +
          s"to ${listed(asked)}"
      )
    val partitionBy = settings.partitionBy.orElse(current.map(_.partitionBy))
    if (mode == WriteMode.REPLACE && partitionBy.forall(_.isEmpty))
      invalid("the mode \"replace\" needs partitions; give partitionBy, or \"overwrite\"")
    for (names <- partitionBy; name <- settings.replaceWhere.map(_.column) if !names.contains(name))
      invalid(
        s"the filter of a replace takes the partition columns ${listed(names)}, found ${quoted(name)}"
      )
    settings.copy(
      conversion = settings.conversion.over(base.fold(Conversion())(_.conversion)),
      compression = settings.compression
        .orElse(current.map(_.compression))
        .orElse(Some(Compression.ZSTD).filter(_ => store.isAcrossNetwork)),
      partitionBy = partitionBy
    )
  }

  private def commit(current: Option[Manifest])(prepare: Job => Write): Manifest = {
    val base = current.filter(_ => settings.keepsRows)
    val job = Job(fullSettings(current, base), marker.prefix, base.map(_.described))
    putMarker()
    var hasEnded = false
    try {
      val manifest = marker.keptFresh {
        val operation = prepare(job)
        checkAndSyncShards(operation.added.shards)
        commitWithRetries(job, operation, 0)
      }
      hasEnded = true
      if (mayHaveLanded) manifest else warnOfSkippedWrite(manifest)
    } finally {
      if (!mayHaveLanded) Try(discardFiles())
      // While a put may still land, the marker keeps vacuums off its shards. After a failed first
      // write, it tells them that no manifest was lost.
      if (hasEnded || !mayHaveLanded) marker.retire(stays = !hasEnded && current.isEmpty)
    }
  }

  private def operationOf(job: Job, written: Written, current: Option[Manifest]): Write = {
    def noBatches = invalid("there were no batches, so no schema; give one batch of zero rows")
    val found = written.schema.toOption
      .orElse(job.expected.filter(_ => settings.replaceWhere.nonEmpty))
      .getOrElse(noBatches)
    val names = job.settings.partitionBy.getOrElse(Nil)
    Partitions.checkCount(written.shards.map(_.partition).distinct.size)
    if (mode == WriteMode.APPEND) Append(names, found, written)
    else if (mode == WriteMode.REPLACE) {
      val where = Some(settings.replaceWhere).filter(_.nonEmpty).map {
        new Where(_, names, job.expected.fold(found)(Unified(_, found).old))
      }
      for (test <- where; shard <- written.shards.find(shard => !test.holds(shard.partition)))
        invalid(
          s"the data has rows of the partition ${Partitions.shown(shard.partition, found, names)}, " +
            "which the filter does not match, so nothing was committed; filter them out"
        )
      Replace(names, found, written, where)
    } else {
      current.foreach(warnOfWhatIsDropped(_, found))
      Overwrite(names, found, written, Json.nameOf(mode), settings.partitionBy.isEmpty)
    }
  }

  /** Warns of conversions that an overwrite drops, since later writes would count on them. */
  private def warnOfWhatIsDropped(current: Manifest, found: ColumnType): Unit = {
    val (old, asked) = (current.conversion.only(found.find(_).nonEmpty), settings.conversion)
    def staysDense(name: String) = old.layouts(name) == Layout.DENSE && found(name).width.nonEmpty
    val lost = (old.dtypes.keySet -- asked.dtypes.keys) ++
      (old.layouts.keySet -- asked.layouts.keys)
        .filterNot(staysDense) ++ (old.shapes.keySet -- asked.shapes.keys)
    if (lost.nonEmpty)
      warn(
        s"this overwrite drops the dtype, layout or shape of ${listed(lost)}, which appends have " +
          "applied; give it again to keep it"
      )
  }

  private def discardFiles(): Unit =
    for (folder <- Seq(Shards, Store.Log); name <- store.list(folder).keys)
      if (name.startsWith(marker.prefix)) store.delete(s"$folder/$name")

  @tailrec private def commitWithRetries(job: Job, operation: Write, failures: Int): Manifest = {
    val outcome =
      try Right(tryCommit(job, operation))
      catch { case error: StoreException if !error.isInstanceOf[ExistsException] => Left(error) }
    outcome match {
      case Right(Some(manifest)) => manifest
      case Left(error) if failures == TriesAfterFailure =>
        val advice = s"the commit may have landed, so retry with the commit id ${quoted(id)}"
        about(advice)(throw error)
      case _ => // a failed put may have landed all the same, which the history will show
        Thread.sleep(Random.nextInt(20 << 2 * failures).toLong)
        commitWithRetries(job, operation, if (outcome.isLeft) failures + 1 else failures)
    }
  }

  private def tryCommit(job: Job, operation: Write): Option[Manifest] = {
    val current = Versions.current(log)
    if (current.exists(needsNoWrite)) {
      store.sync(Manifests) // a failed put may have stopped short of this
      current
    } else {
      current.foreach(Operation.check(operation, _))
      val drops = Some(operation).collect { case replace: Replace => replace.drops(_: Value.Key) }
      ifVersion.foreach(Operation.checkUnchanged(_, drops, current))
      for (last <- current; replace <- Some(operation).collect { case it: Replace => it })
        if (mode == WriteMode.REPLACE) Replaces.check(replace, last)
      if (current.isEmpty && operation.added.schema.toOption.isEmpty)
        throw new ConflictException(s"the dataset at ${store.location} was deleted meanwhile")
      val made = new NextManifest(job, operation, current, log).make(id)
      val (data, wasInDoubt) = (Log.seal(made.document), mayHaveLanded)
      mayHaveLanded = true
      val won =
        try put(Versions.path(made.version), data)
        catch {
          case error: StoreException if store.isLocal => // where nothing lands late
            mayHaveLanded = wasInDoubt || isInHistory
            throw error
        }
      // A client that retries may be refused because of its own first try.
      mayHaveLanded = won || isOurs(made.version) || wasInDoubt
      if (won) Versions.leaveHint(store, made)
      Some(made).filter(_ => won)
    }
  }

  private def isInHistory: Boolean = Versions.current(log).flatMap(find).nonEmpty

  /** Whether this commit made a version whose number the store has refused as taken. */
  private def isOurs(version: Long): Boolean = {
    def unseen =
      throw new StoreException(s"${store.location} has version $version, but does not show it")
    find(Versions.current(log).filter(_.version >= version).getOrElse(unseen)).nonEmpty
  }

  private def put(path: String, data: Bytes): Boolean =
    if (!settings.singleWriter) store.putIfAbsent(path, data)
    else if (store.size(path).nonEmpty) false // a listing has left it out
    else {
      store.publish(path, data)
      true
    }

  /** Whether this write has nothing left to do. Throws if it may not change the dataset. */
  private def needsNoWrite(current: Manifest): Boolean =
    find(current).nonEmpty || mode == WriteMode.IGNORE || {
      val advice = "use the mode \"overwrite\", \"append\" or \"ignore\""
      if (mode == WriteMode.ERROR)
        throw new ExistsException(s"there is a dataset at ${store.location} already; $advice")
      about(store.location)(Features.check(current.document, Writers))
      false
    }

  private def checkFolderIsOurs(): Unit = {
    val foreign = Store.foreignNames(store)
    def problem = s"is not a dataset, and holds other files such as ${quoted(foreign.min)}"
    if (foreign.nonEmpty && Versions.current(log).isEmpty) // unless a rival just committed
      throw new ExistsException(s"${store.location} $problem; choose an empty or new folder")
    Versions.checkOnlyManifestIsNotLost(store)
  }

  /** Writes the marker, which also shows that the store is writable and keeps writers apart. */
  private def putMarker(): Unit = {
    put(marker.path, Marker.Content)
    // Twice, since the vacuum of an earlier release may have deleted it.
    if (
      !settings.singleWriter && (1 to 2).forall(_ => store.putIfAbsent(marker.path, Marker.Content))
    ) {
      Try(store.delete(marker.path))
      Store.noConditionalPut(store.location)
    }
  }

  private def checkAndSyncShards(shards: Vector[Shard]): Unit = if (shards.nonEmpty) {
    val files = shards.flatMap(_.files)
    // A listing grows with the past, but in pages.
    lazy val all = store.list(Shards).map { case (name, entry) => s"$Shards/$name" -> entry.size }
    def size(path: String) =
      if (files.size > MostFilesCheckedSingly) all.get(path) else store.size(path)
    for ((path, bytes) <- files if !size(path).contains(bytes))
      throw new StoreException(
        s"${store.location}/$path is missing or not $bytes bytes long, so " +
          "nothing was committed; every executor must see the same folder"
      )
    store.sync(Shards)
  }
}
