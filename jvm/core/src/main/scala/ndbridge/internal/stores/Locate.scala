package ndbridge.internal.stores

import java.lang.reflect.InvocationTargetException
import java.net.URI
import java.nio.file.{FileSystemNotFoundException, FileSystems, Path, Paths}

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.format.Disk

/** Picks the store for a path. */
object Locate {
  // The core must not depend on the module.
  private lazy val module = Try[Class[_]](Class.forName("ndbridge.internal.s3.S3Store")).toOption
  private def moduleAdvice = if (module.isEmpty) ", with ndbridge-s3 on the classpath" else ""
  private def isS3(path: String) = path.matches("(?is)s3a?:/.*")

  def apply(path: String, settings: StoreSettings): Store =
    s3(path, settings).getOrElse(apply(toPath(path), settings))

  def apply(path: Path, settings: StoreSettings): Store = new LocalStore(checked(path, settings))

  /** The store for an S3 URL, or None for any other path or without the module. */
  def s3(path: String, settings: StoreSettings): Option[Store] =
    module.filter(_ => isS3(path)).map { found =>
      val make = found.getConstructor(classOf[String], classOf[StoreSettings])
      try make.newInstance(path, settings).asInstanceOf[Store]
      catch { case failure: InvocationTargetException => throw failure.getCause }
    }

  def toPath(path: String): Path =
    if (path.isEmpty) invalid("the path is empty")
    else if (!path.matches("(?s)[A-Za-z][A-Za-z0-9+.-]+:/.*")) Paths.get(Disk.withHome(path))
    else
      try Paths.get(URI.create(path))
      catch {
        case _: FileSystemNotFoundException | _: IllegalArgumentException =>
          val scheme = path.takeWhile(_ != ':')
          val advice = if (isS3(path)) s"; only NdDataset and NdFile do$moduleAdvice" else ""
          invalid(s"no java.nio file system on the classpath takes this $scheme: URL$advice")
      }

  def checked(path: Path, settings: StoreSettings = StoreSettings()): Path =
    if (path.getFileSystem == FileSystems.getDefault && isS3(path.toString))
      invalid("a Path makes a local folder of an s3:// URL; give the URL as a String")
    else if (settings.options.isEmpty) path
    else invalid(s"storage options have no effect on $path; they need an s3:// URL$moduleAdvice")
}
