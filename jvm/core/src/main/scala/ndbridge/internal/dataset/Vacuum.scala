package ndbridge.internal.dataset

import java.time.Duration

import scala.collection.mutable

import ndbridge.internal.Errors._
import ndbridge.internal.format.{Features, Json, Writers}
import ndbridge.internal.stores.Store

/** Frees what no reader can still need. */
object Vacuum {
  def apply(store: Store, grace: Duration, dryRun: Boolean): Vector[String] = {
    if (grace.isNegative) invalid(s"the grace period cannot be negative, found $grace")
    val cutoff = System.currentTimeMillis - grace.toMillis
    def old(folder: String, isOurs: String => Boolean) = store.list(folder).toVector.collect {
      case (name, entry) if isOurs(name) && entry.modified <= cutoff => s"$folder/$name"
    }
    // Files are listed before manifests, so that a commit in between can only protect more.
    val candidates =
      old(Store.Shards, Store.isShard) ++ old(Store.Manifests, Store.isScratch) ++ old(
        Store.Log,
        Store.isLog
      )
    // A first write that failed leaves `manifests`. Without that, the manifests may just be lost.
    if (!store.list("").contains(Store.Manifests) || Store.foreignNames(store).nonEmpty)
      Versions.find(store, None)
    val (needed, expired) = survey(store, cutoff)
    val unused = candidates.filterNot(needed)
    if (!dryRun) { // tombstones first, so that no manifest is left that lists what is gone
      for (version <- expired) store.replace(Versions.path(version), Versions.tombstone(version))
      unused.foreach(store.delete)
    }
    (unused ++ expired.map(Versions.path)).sorted
  }

  /** The files that versions within the grace period need, and the versions that can expire. */
  private def survey(store: Store, cutoff: Long): (String => Boolean, Vector[Long]) = {
    val versions = Versions.list(store)
    val superseded = versions.drop(1).map(_._2.modified) :+ Long.MaxValue
    val (needed, expired) = (mutable.Set.empty[String], Vector.newBuilder[Long])
    var hasLog = false
    for (((version, entry), ended) <- versions.zip(superseded))
      if (entry.size != Versions.tombstone(version).size || ended == Long.MaxValue) {
        val manifest = Versions.find(store, Some(version))
        about(store.location)(Features.check(manifest.document, Writers))
        hasLog = manifest.uses(Features.Log)
        if (ended <= cutoff) expired += version
        else {
          val unseen = manifest.olderShards.filterNot(file => needed(Shard.innerPath(file)))
          val shards = unseen.flatMap(manifest.log.read) ++ Json.list(manifest.document, "shards")
          val files = shards ++ unseen ++ manifest.olderHistory ++ manifest.sparkReference
          needed ++= files.map(Shard.innerPath)
        }
      }
    // A short history costs nothing, and the first release can go on reading it.
    (needed, if (hasLog) expired.result() else Vector.empty)
  }
}
