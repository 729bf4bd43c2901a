package ndbridge.internal.table

import java.util.concurrent.{CountDownLatch, TimeUnit}

import scala.util.Try

import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.Disk
import ndbridge.internal.stores.{Entry, Store}

/** The file by which a writer tells vacuums that it is at work: see "Committing" in FORMAT.md. */
final class Marker(store: Store) {
  private val name = Disk.randomName()
  val path: String = s"${Store.Manifests}/$name.tmp"

  /** The digits with which this writer's marker, shards and log files all start. */
  val prefix: String = name.take(Marker.PrefixLength)

  /** Puts the marker anew at intervals, so that the work may take longer than a marker lives. */
  def keptFresh[A](work: => A): A = {
    val ended = new CountDownLatch(1)
    val renew: Runnable = () =>
      while (!ended.await(5, TimeUnit.MINUTES)) Try(store.replace(path, Marker.Content))
    val thread = new Thread(renew, "ndbridge-marker")
    thread.setDaemon(true)
    thread.start()
    try work
    finally {
      ended.countDown()
      thread.join()
    }
  }

  /** Deletes the marker. It is emptied instead if it `stays`, or if this writer may not delete. */
  def retire(stays: Boolean): Unit =
    if (stays || Try(store.delete(path)).isFailure) Try(store.replace(path, Bytes.empty))
}

object Marker {
  val PrefixLength = 12
  def Content: Bytes = Bytes.wrap(Array[Byte](1))

  /** Whether a marker or a claim is too young to be taken for that of a dead process. */
  def isFresh(entry: Entry): Boolean = entry.modified > System.currentTimeMillis - 3600 * 1000L

  /** The prefixes of the writers that have a live marker in this listing of manifests. */
  def prefixesAtWork(listing: Map[String, Entry]): Set[String] = listing.toVector.collect {
    case (name, entry) if Store.isScratch(name) && entry.size > 0 && isFresh(entry) =>
      name.take(PrefixLength)
  }.toSet
}
