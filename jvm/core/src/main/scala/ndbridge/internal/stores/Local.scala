package ndbridge.internal.stores

import java.nio.file._
import java.nio.file.attribute.BasicFileAttributes

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.{Disk, Source}

/** A dataset on a local disk, or on any other `java.nio` file system. */
final class LocalStore(folder: Path, durable: Boolean = true) extends Store {
  private val root = folder.toAbsolutePath.normalize
  val location: String = root.toString
  if (Files.isRegularFile(root))
    invalid(s"$root is a file, and a dataset is a folder; try NdFile.load")

  override def address: String = folder.toUri.toString

  override def isLocal: Boolean = root.getFileSystem == FileSystems.getDefault

  def list(folder: String): Map[String, Entry] = storage(s"list ${root.resolve(folder)}") {
    val entries = Map.newBuilder[String, Entry]
    unlessMissing(Disk.using(Files.newDirectoryStream(root.resolve(folder)))(_.forEach { path =>
      unlessMissing { // another writer's scratch file
        val status = Files.readAttributes(path, classOf[BasicFileAttributes])
        val name = path.getFileName.toString.stripSuffix("/")
        entries += name -> Entry(status.size, status.lastModifiedTime.toMillis)
      }
    }))
    entries.result()
  }

  def size(path: String): Option[Long] = storage(s"read ${root.resolve(path)}") {
    try Some(Files.size(root.resolve(path)))
    catch { case _: NoSuchFileException => None }
  }

  def open(path: String): Source = Source.open(root.resolve(path))

  def put(path: String, data: Bytes): Unit = startPut(path, data)()

  override def startPut(path: String, data: Bytes): () => Unit = {
    val file = root.resolve(path)
    storage(s"write $file") {
      makeFolder(file.getParent)
      val await = Disk.create(file, data, durable)
      () => storage(s"write $file")(await())
    }
  }

  // A move would replace a rival's file, and CREATE_NEW would show it half written.
  def putIfAbsent(path: String, data: Bytes): Boolean = {
    val (scratch, target) = (Store.newScratchPath(), root.resolve(path))
    try {
      put(scratch, data)
      storage(s"write $target") {
        try {
          Files.createLink(target, root.resolve(scratch))
          if (durable) Disk.syncFolder(target.getParent)
          true
        } catch {
          case _: FileAlreadyExistsException => false
          case _: UnsupportedOperationException => Store.noConditionalPut(location)
          case refusal: FileSystemException if Disk.isUnsupported(refusal) =>
            Store.noConditionalPut(location)
        }
      }
    } finally Try(delete(scratch))
  }

  def publish(path: String, data: Bytes): Unit = {
    val scratch = Store.newScratchPath()
    put(scratch, data)
    storage(s"write ${root.resolve(path)}") {
      try Files.move(root.resolve(scratch), root.resolve(path), StandardCopyOption.ATOMIC_MOVE)
      catch { // a mounted bucket that cannot rename shows a file only once it is closed
        case refusal: FileSystemException if Disk.isUnsupported(refusal) =>
          put(path, data)
          Try(delete(scratch))
      }
    }
    sync(Store.Manifests)
  }

  // A rename takes the place of the old file in one step, which a vacuum relies on.
  def replace(path: String, data: Bytes): Unit = publish(path, data)

  def delete(path: String): Unit =
    storage(s"delete ${root.resolve(path)}")(Files.deleteIfExists(root.resolve(path)))

  def sync(folder: String): Unit =
    if (durable) storage(s"sync ${root.resolve(folder)}")(Disk.syncFolder(root.resolve(folder)))

  private def makeFolder(folder: Path): Unit = if (!Files.isDirectory(folder)) {
    makeFolder(folder.getParent)
    Files.createDirectories(folder)
    if (durable) Disk.syncFolder(folder.getParent)
  }

  private def unlessMissing(body: => Any): Unit =
    try body
    catch { // a zip file system says the second of a missing folder
      case _: NoSuchFileException =>
      case error: NotDirectoryException if Files.notExists(root.resolve(error.getFile)) =>
    }
}
