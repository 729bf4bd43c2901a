package ndbridge.internal.table

import scala.util.Try

import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.Disk
import ndbridge.internal.stores.Store

/** A vacuum's side of the claims that keep it apart from tags and restores: see "Tags" in FORMAT.md. */
object Claims {
  private val Name = """([0-9]{20})-[0-9a-f]{32}\.(keep|free)""".r

  private val LifeMillis = 3600 * 1000L // for which a tag or a restore is taken to be running

  final case class Claim(path: String, version: Long, modified: Long)

  def list(store: Store, kind: String): Vector[Claim] =
    store.list(Store.Manifests).toVector.collect { case (name @ Name(version, `kind`), entry) =>
      Claim(s"${Store.Manifests}/$name", BigInt(version).min(Long.MaxValue).toLong, entry.modified)
    }

  /** Claims the versions up to `highest`, and tells `free` which of them others want to keep.
    * `stale` are the claims of vacuums that have died.
    */
  def freeing[A](store: Store, highest: Long, cutoff: Long, stale: Seq[Claim])(
      free: Set[Long] => A
  ): A = {
    val own = s"${Store.Manifests}/${Versions.padded(highest)}-${Disk.randomName()}.free"
    try {
      if (highest > 0) store.put(own, Bytes.wrap(Array.emptyByteArray))
      val kept = list(store, "keep")
      val result = free(kept.map(_.version).toSet)
      // What a dead vacuum began to free is gone by now, unless a claim has kept it.
      val ended =
        if (kept.isEmpty) stale.filter(_.version <= highest)
        else kept.filter(_.modified <= math.min(cutoff, System.currentTimeMillis - LifeMillis))
      ended.foreach(claim => store.delete(claim.path))
      result
    } finally Try(store.delete(own)) // or else a later vacuum does
  }
}
