package ndbridge.internal.dataset

import java.time.Duration

import ndbridge.internal.Errors._
import ndbridge.internal.format.{Features, Writers}
import ndbridge.internal.stores.Store

/** Deletes the shards that no reader can still need. */
object Vacuum {
  def apply(store: Store, grace: Duration, dryRun: Boolean): Vector[String] = {
    if (grace.isNegative) invalid(s"the grace period cannot be negative, found $grace")
    val cutoff = System.currentTimeMillis - grace.toMillis
    def old(folder: String, isOurs: String => Boolean) = store.list(folder).toVector.collect {
      case (name, entry) if isOurs(name) && entry.modified <= cutoff => s"$folder/$name"
    }
    // Files are listed before manifests, so that a commit in between can only protect more.
    val candidates = old(Store.Shards, Store.isShard) ++ old(Store.Manifests, Store.isScratch)
    // A first write that failed leaves `manifests`. Without that, the manifests may just be lost.
    if (!store.list("").contains(Store.Manifests) || Store.foreignNames(store).nonEmpty)
      Manifest.find(store, None)
    val versions = Manifest.versions(store)
    val superseded = versions.drop(1).map(_._2) :+ Long.MaxValue
    val unused =
      versions.zip(superseded).foldLeft(candidates.toSet) { case (left, ((version, _), ended)) =>
        val manifest = Manifest.read(store, version)
        about(store.location)(Features.check(manifest.document, Writers))
        if (ended > cutoff) left -- manifest.shards.map(_.path) else left
      }
    if (!dryRun) unused.foreach(store.delete)
    unused.toVector.sorted
  }
}
