package ndbridge.internal.stores

import java.lang.reflect.InvocationTargetException
import java.nio.file.Path

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.dataset.ReadSettings

/** Picks the store from which a path is read. */
object Locate {
  def isS3(path: String): Boolean = path.matches("(?is)s3a?:/.*")

  /** None for any other path, or without the module, on which the core must not depend. */
  def s3(path: String, settings: ReadSettings): Option[Store] =
    if (!isS3(path)) None
    else
      Try[Class[_]](Class.forName("ndbridge.internal.s3.S3Store")).toOption.map { found =>
        val make = found.getConstructor(classOf[String], classOf[ReadSettings])
        try make.newInstance(path, settings).asInstanceOf[Store]
        catch { case failure: InvocationTargetException => throw failure.getCause }
      }

  def folder(path: Path, settings: ReadSettings): Store =
    if (settings.storageOptions.isEmpty) new LocalStore(path)
    else invalid(s"storage options have no effect on $path; they need an s3:// URL and ndbridge-s3")
}
