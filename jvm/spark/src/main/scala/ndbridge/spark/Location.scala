package ndbridge.spark

import java.io.File
import java.util.concurrent.ConcurrentHashMap

import ndbridge.NdbridgeException.{invalid, storage}
import ndbridge.dataset.{NioStore, Store}
import ndbridge.format.Disk
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileSystem, Path}
import org.apache.hadoop.security.UserGroupInformation
import org.apache.spark.broadcast.Broadcast
import org.apache.spark.sql.SparkSession
import org.apache.spark.util.SerializableConfiguration

/** Where a dataset is, in a form that travels to executors. */
private[spark] sealed trait Location extends Serializable {
  def store: Store
}

private[spark] object Location {

  /** Resolves a path as Spark's own sources do. `options` may hold Hadoop settings. */
  def apply(
      spark: SparkSession,
      path: String,
      options: Map[String, String],
      durable: Boolean
  ): Location = {
    lazy val configuration = spark.sessionState.newHadoopConfWithOptions(options)
    if (path.matches("""\w+://[^/]*:(?!\d+(/|$)).*@.*"""))
      invalid("a URL must hold no password; give it in Hadoop's configuration")
    val written = new Path(Disk.withHome(path))
    val qualified =
      if (written.toUri.getScheme == "file") written
      else
        storage("find the file system")(
          fileSystem(written, configuration, options).makeQualified(written)
        )
    // Hadoop's local file system has no atomic put-if-absent, no fsync, and no mapping.
    if (qualified.toUri.getScheme == "file")
      Local(new File(qualified.toUri.getPath).getAbsolutePath, durable)
    else
      Remote(
        qualified.toString,
        options,
        spark.sparkContext.broadcast(new SerializableConfiguration(configuration))
      )
  }

  private final case class Local(path: String, durable: Boolean) extends Location {
    def store: Store = new NioStore(new File(path).toPath, durable)
  }

  private final case class Remote(
      url: String,
      options: Map[String, String],
      configuration: Broadcast[SerializableConfiguration]
  ) extends Location {
    def store: Store =
      new HadoopStore(fileSystem(new Path(url), configuration.value.value, options), new Path(url))
  }

  private val withOptions = new ConcurrentHashMap[Any, FileSystem]

  // Hadoop caches a file system by its bucket alone, so later options would be ignored.
  private def fileSystem(path: Path, configuration: Configuration, options: Map[String, String]) =
    if (options.isEmpty) path.getFileSystem(configuration)
    else
      withOptions.computeIfAbsent(
        (
          path.toUri.getScheme,
          path.toUri.getAuthority,
          options,
          UserGroupInformation.getCurrentUser
        ),
        _ => FileSystem.newInstance(path.toUri, configuration)
      )
}
