package ndbridge.internal.spark

import java.io.File
import java.nio.file.Files
import java.util.concurrent.ConcurrentHashMap

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.format.{Disk, Source}
import ndbridge.internal.stores.{LocalStore, Store}
import ndbridge.internal.table.{Log, Manifest, Versions}
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileSystem, Path}
import org.apache.hadoop.security.UserGroupInformation
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.sql.SparkSession
import org.apache.spark.util.SerializableConfiguration

/** Where a dataset or a file is, in a form that travels to executors. */
sealed trait Location extends Serializable {
  def store: Store

  /** The bytes at this path, if it is a file. */
  def file: Option[Source]

  def current: Option[Manifest] = Versions.current(new Log(store))
}

object Location {
  type Options = Map[String, String]

  /** Resolves a path as Spark's own sources do. `options` may hold Hadoop settings. */
  def apply(spark: SparkSession, path: String, options: Options, durable: Boolean): Location = {
    lazy val configuration = spark.sessionState.newHadoopConfWithOptions(options)
    def shared = spark.sparkContext.broadcast(new SerializableConfiguration(configuration))
    if (path.matches("""\w+://[^/]*:(?!\d+(/|$)).*@.*"""))
      invalid("a URL must hold no password; give it in Hadoop's configuration")
    val written = new Path(Disk.withHome(path))
    def remote = fileSystem(written, configuration, options).makeQualified(written)
    val qualified =
      if (written.toUri.getScheme == "file") written else storage("find the file system")(remote)
    // Hadoop's local file system has no atomic put-if-absent, no fsync, and no mapping.
    if (qualified.toUri.getScheme == "file")
      Local(new File(qualified.toUri.getPath).getAbsolutePath, durable)
    else Remote(qualified.toString, options, shared)
  }

  private final case class Local(path: String, durable: Boolean) extends Location {
    private def root = new File(path).toPath
    def store: Store = new LocalStore(root, durable)
    def file: Option[Source] = Some(root).filter(Files.isRegularFile(_)).map(Source.open)
  }

  private final case class Remote(
      url: String,
      options: Options,
      configuration: Broadcast[SerializableConfiguration]
  ) extends Location {
    private def root = new Path(url)
    private def fs = fileSystem(root, configuration.value.value, options)
    // A reader need not be allowed to see the folder itself.
    private def status = Try(fs.getFileStatus(root)).toOption
    def store: Store = new HadoopStore(fs, root)
    def file: Option[Source] = status.filter(_.isFile).map(_ => store.open(""))
  }

  private val withOptions = new ConcurrentHashMap[Any, FileSystem]

  // Hadoop caches a file system by its bucket alone, so later options would be ignored.
  private def fileSystem(path: Path, configuration: Configuration, options: Options) =
    if (options.isEmpty) path.getFileSystem(configuration)
    else {
      val uri = path.toUri
      val key = (uri.getScheme, uri.getAuthority, options, UserGroupInformation.getCurrentUser)
      withOptions.computeIfAbsent(key, _ => FileSystem.newInstance(uri, configuration))
    }
}
