package ndbridge.spark

import java.io.File

import ndbridge.NdbridgeException.{invalid, storage}
import ndbridge.dataset.{NioStore, Store}
import org.apache.hadoop.fs.Path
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
    val written = new Path(path)
    val qualified =
      if (written.toUri.getScheme == "file") written
      else
        storage("find the file system")(written.getFileSystem(configuration).makeQualified(written))
    // Hadoop's local file system has no atomic put-if-absent, no fsync, and no mapping.
    if (qualified.toUri.getScheme == "file")
      Local(new File(qualified.toUri.getPath).getAbsolutePath, durable)
    else
      Remote(
        qualified.toString,
        spark.sparkContext.broadcast(new SerializableConfiguration(configuration))
      )
  }

  private final case class Local(path: String, durable: Boolean) extends Location {
    def store: Store = new NioStore(new File(path).toPath, durable)
  }

  private final case class Remote(url: String, configuration: Broadcast[SerializableConfiguration])
      extends Location {
    def store: Store =
      new HadoopStore(new Path(url).getFileSystem(configuration.value.value), new Path(url))
  }
}
