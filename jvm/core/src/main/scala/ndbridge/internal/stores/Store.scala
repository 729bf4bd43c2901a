package ndbridge.internal.stores

import scala.util.Try

import ndbridge.{DamagedException, StoreException}
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.{Disk, Source, Space}

/** A file in a listing. `modified` is in milliseconds since the epoch. */
final case class Entry(size: Long, modified: Long)

/** How a bucket is reached, and how many of its bytes are kept on disk. */
final case class StoreSettings(
    options: Map[String, String] = Map.empty,
    cacheBytes: Long = Space.DefaultCacheBytes
)

/** A folder, or one file at the empty path. Paths are relative; failures are `StoreException`s. */
trait Store {

  /** An absolute path or a URL, safe to show. */
  def location: String

  /** What finds this store again in another process. */
  def address: String = location

  /** Whether a failed call has surely ended, and cannot take effect later. */
  def isLocal: Boolean = false

  /** Whether reads are slow requests, which fill a cache and gain by running side by side. */
  def isRemote: Boolean = false

  /** Whether it is a bucket or HDFS, where a new dataset is compressed by default. */
  def isAcrossNetwork: Boolean = isRemote

  /** Keeps the cache of a remote store in its bound. About `bytes` will be read next, of `total` that may be. */
  def makeRoom(bytes: Long, total: Long): Unit = ()

  /** What is directly in a folder, by name. A missing folder is empty. */
  def list(folder: String): Map[String, Entry]

  /** The file's size, or None if there is no such file. */
  def size(path: String): Option[Long]

  def open(path: String): Source

  /** All of a file as it was at one moment, though others may replace it. */
  def snapshot(path: String): Source = open(path)

  /** Writes a file under a fresh name. */
  def put(path: String, data: Bytes): Unit

  /** As `put`, but the file is sure to be durable only once the result has been called. */
  def startPut(path: String, data: Bytes): () => Unit = {
    put(path, data)
    () => ()
  }

  /** Creates the file, whole and durable, in one step. False if it was there. */
  def putIfAbsent(path: String, data: Bytes): Boolean

  /** Creates the file as `putIfAbsent` does, but unchecked, so there must be no other writer. */
  def publish(path: String, data: Bytes): Unit

  /** Puts new bytes under a name that may be taken. */
  def replace(path: String, data: Bytes): Unit

  /** Deletes a file. One that is already gone is no error. */
  def delete(path: String): Unit

  /** Makes the names in a folder durable, where `put` has not. */
  def sync(folder: String): Unit
}

object Store {
  val Shards = "shards"
  val Manifests = "manifests"
  val Log = "log"

  /** Whether the first manifest of a dataset is there. False if we may not look. */
  def holdsDataset(store: Store): Boolean =
    Try(store.size(s"$Manifests/${"0" * 19}1.json")).toOption.flatten.nonEmpty

  def noConditionalPut(location: String): Nothing = throw new StoreException(
    s"$location cannot create a file only if it is absent, so two writers could lose a commit; " +
      "if this is the only one, use WriteOptions.singleWriter, or Spark's option single_writer"
  )

  /** Parses a whole file. Bytes that were fetched and prove damaged are fetched once more. */
  def read[A](store: Store, path: String)(parse: Source => A): A =
    try parse(store.snapshot(path))
    catch { case _: DamagedException if store.isRemote => parse(store.snapshot(path)) }

  /** What the folder holds that no write of ours would leave before its first commit. */
  def foreignNames(store: Store): Iterable[String] =
    store.list("").keys.filterNot(Set(Shards, Manifests)) ++
      store.list(Shards).keys.filterNot(isShard) ++ store.list(Manifests).keys.filterNot(isScratch)

  def isShard(name: String): Boolean = name.matches("[0-9a-f]{32}\\.safetensors")
  def isScratch(name: String): Boolean = name.matches("[0-9a-f]{32}\\.tmp")
  def isLog(name: String): Boolean = name.matches("[0-9a-f]{32}\\.json")
  def newScratchPath(): String = s"$Manifests/${Disk.randomName()}.tmp"
}
