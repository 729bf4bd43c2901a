package ndbridge.spark

import scala.util.Try

import org.apache.hadoop.fs.FileSystem
import org.apache.spark.sql.SparkSession

/** Python calls this through SQL's `reflect`, to learn whether the jvm engine can do a job. Every
  * release keeps this signature, so that a jar of another release can say that it is one.
  */
private[spark] object Probe {

  /** The reason why not, or "". */
  def obstacle(release: String, scheme: String, need: String): String =
    if (release != Build.Release)
      s"Spark has the jar of ndbridge ${Build.Release}, and Python is at $release"
    else if (org.apache.spark.SPARK_VERSION.takeWhile(_ != '.') != Build.SparkMajor)
      s"the jar for this Scala version is built for Spark ${Build.SparkMajor}"
    else if (
      scheme != "file" && Try(FileSystem.getFileSystemClass(scheme, configuration)).isFailure
    )
      s"Spark's Hadoop has no file system for $scheme://"
    else if (scheme != "file" && need == "commit" && !HadoopStore.canCommit(scheme))
      s"Spark's Hadoop has no conditional put for $scheme://"
    else ""

  private def configuration = SparkSession.active.sessionState.newHadoopConf()
}
