package ndbridge.internal.table

import scala.util.Try

import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.Disk
import ndbridge.internal.stores.{Entry, Store}

/** Claims keep a vacuum apart from tags and restores: see "Tags" in FORMAT.md. */
object Claims {
  private val Name = """([0-9]{20})-[0-9a-f]{32}\.(keep|free)""".r

  final case class Claim(path: String, version: Long, entry: Entry)

  /** The claims of one kind in a listing of the manifests' folder. */
  def among(listing: Map[String, Entry], kind: String): Vector[Claim] =
    listing.toVector.collect { case (name @ Name(version, `kind`), entry) =>
      Claim(s"${Store.Manifests}/$name", BigInt(version).min(Long.MaxValue).toLong, entry)
    }

  /** Claims versions up to `highest`, runs `free` with those others keep, and ends dead claims. */
  def freeing[A](store: Store, highest: Long, stale: Seq[Claim])(
      free: Set[Long] => A
  ): A = {
    val own = s"${Store.Manifests}/${Versions.padded(highest)}-${Disk.randomName()}.free"
    try {
      if (highest > 0) store.put(own, Bytes.wrap(Array.emptyByteArray))
      val keeps = among(Versions.completeListing(store), "keep")
      val (kept, expired) = keeps.partition(claim => Marker.isFresh(claim.entry))
      val result = free(kept.map(_.version).toSet)
      // What a dead vacuum began to free is gone by now, unless a claim has kept it.
      val ended = expired ++ stale.filter(_.version <= highest && kept.isEmpty)
      ended.foreach(claim => store.delete(claim.path))
      result
    } finally Try(store.delete(own)) // or else a later vacuum does
  }
}
