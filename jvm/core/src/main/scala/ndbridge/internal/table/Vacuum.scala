package ndbridge.internal.table

import java.time.Duration

import scala.collection.mutable
import scala.util.Try

import ndbridge.DamagedException
import ndbridge.internal.Errors._
import ndbridge.internal.format.{Features, Json, Writers}
import ndbridge.internal.stores.{Entry, Store}

/** Frees what no reader can still need. */
object Vacuum {
  def apply(store: Store, grace: Duration, dryRun: Boolean): Vector[String] = {
    if (grace.isNegative) invalid(s"the grace period cannot be negative, found $grace")
    val cutoff = System.currentTimeMillis - Try(grace.toMillis).getOrElse(Long.MaxValue)
    val old = oldFiles(store, cutoff)
    val listing = Versions.completeListing(store)
    val stale = Claims.among(listing, "free").filter(_.entry.modified <= cutoff)
    val claimed = Claims.among(listing, "keep").filter(keep => Marker.isFresh(keep.entry))
    val first =
      planVacuum(store, cutoff, old, version => !dryRun || !claimed.exists(_.version == version))
    if (dryRun || first.paths.isEmpty && stale.isEmpty) first.paths
    else
      Claims.freeing(store, first.highest, stale) { kept =>
        // Once more, for the tags and restores that have begun or ended since.
        val plan =
          planVacuum(store, cutoff, old, version => version <= first.highest && !kept(version))
        plan.expired.foreach(expire(store, _)) // first, so that no manifest lists what is gone
        plan.unused.foreach(store.delete)
        plan.paths
      }
  }

  /** Our files from before the cutoff, but for those of writers that are still at work. */
  private def oldFiles(store: Store, cutoff: Long): Vector[String] = {
    // A writer's files come after its marker, which goes after its commit. Hence this order.
    val (allShards, allLogs) = (store.list(Store.Shards), store.list(Store.Log))
    val manifests = Versions.completeListing(store)
    val atWork = Marker.prefixesAtWork(manifests)
    def ours(folder: String, listing: Map[String, Entry], isOurs: String => Boolean) =
      listing.toVector.collect {
        case (name, entry) if isOurs(name) =>
          s"$folder/$name" -> (entry.modified <= cutoff && !atWork(name.take(Marker.PrefixLength)))
      }
    val shards = ours(Store.Shards, allShards, Store.isShard)
    val others =
      ours(Store.Log, allLogs, Store.isLog) ++ ours(Store.Manifests, manifests, Store.isScratch)
    val isUnwritten = Versions.among(manifests).isEmpty
    if (isUnwritten) {
      if (!store.list("").contains(Store.Manifests) || Store.foreignNames(store).nonEmpty)
        Versions.find(store, None) // which throws, unless a first commit has just landed
      Versions.checkOnlyManifestIsNotLost(store)
    }
    // The marker of a first write that failed stays as long as its shards do.
    val files = if (isUnwritten && !shards.forall(_._2)) shards else shards ++ others
    files.collect { case (name, true) => name }
  }

  /** What a vacuum deletes and expires. `highest` is the highest version given up, or 0. */
  private final case class Plan(unused: Vector[String], expired: Vector[Long], highest: Long) {
    def paths: Vector[String] = (unused ++ expired.map(Versions.path)).sorted
  }

  private def expire(store: Store, version: Long, tries: Int = 10): Unit =
    try store.replace(Versions.path(version), Versions.tombstone(version))
    catch { // another vacuum has deleted the scratch file
      case _: NotFoundException if tries > 1 => expire(store, version, tries - 1)
    }

  /** Finds the old files that no remaining version needs, and the versions that can expire. */
  private def planVacuum(
      store: Store,
      cutoff: Long,
      old: Vector[String],
      mayGo: Long => Boolean
  ): Plan = {
    val tagged = Versions.current(new Log(store)).toSeq.flatMap(_.tags.values).toSet
    def listed = Versions.among(Versions.completeListing(store))
    val versions = listed
    val superseded = versions.drop(1).map(_._2.modified) :+ Long.MaxValue
    val (needed, givenUp) = (mutable.Set.empty[String], mutable.ArrayBuffer.empty[Long])
    var (hasLog, isBehind) = (false, false)
    for (((version, entry), ended) <- versions.zip(superseded)) {
      val (tombstone, isLast) = (Versions.tombstone(version).size, ended == Long.MaxValue)
      if (entry.size != tombstone || isLast)
        try {
          val manifest = Versions.read(new Log(store), version).getOrElse(Versions.expired(version))
          about(store.location)(Features.check(manifest.document, Writers))
          hasLog = manifest.uses(Features.Log)
          if (ended <= cutoff && mayGo(version) && !tagged(version)) givenUp += version
          else needed ++= filesOf(manifest, needed)
        } catch { // it is no fault if another vacuum came first
          case _: NotFoundException | _: DamagedException
              if store.size(Versions.path(version)).contains(tombstone) &&
                (!isLast || listed.last._1 > version) =>
            isBehind = isLast
        }
    }
    if (isBehind) planVacuum(store, cutoff, old, mayGo) // for what the newer versions need
    // A short history costs nothing, and the first release can go on reading it.
    else
      Plan(
        old.filterNot(needed),
        givenUp.toVector.filter(_ => hasLog),
        givenUp.lastOption.getOrElse(0L)
      )
  }

  /** The files that a manifest needs, without the shards of log files that are known already. */
  private def filesOf(manifest: Manifest, isKnown: String => Boolean): Vector[String] = {
    val unseen = manifest.olderShards.filterNot(file => isKnown(Shard.innerPath(file)))
    val shards = unseen.flatMap(manifest.log.read) ++ Json.list(manifest.document, "shards")
    val files = unseen ++ manifest.olderHistory ++ manifest.sparkReference
    shards.flatMap(Shard(_).files.keys) ++ files.map(Shard.innerPath)
  }
}
