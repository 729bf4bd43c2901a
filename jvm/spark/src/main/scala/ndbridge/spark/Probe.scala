package ndbridge.spark

import scala.util.Try

import ndbridge.Compression
import ndbridge.internal.arrays.Trees
import ndbridge.internal.format.{Encoded, Source, Stored, TensorFile}
import ndbridge.internal.spark._
import org.apache.hadoop.fs.FileSystem
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData
import org.apache.spark.sql.types.{ArrayType, DoubleType, StructType}

/** Python calls this through SQL's `reflect`, to learn whether the jvm engine can do a job. Every
  * release keeps this signature, so that a jar of another release can say that it is one.
  */
private[spark] object Probe {

  /** The reason why not, or "". */
  def obstacle(release: String, scheme: String, unused: String): String =
    try
      if (release != Build.RELEASE)
        s"Spark has the jar of ndbridge ${Build.RELEASE}, and Python is at $release"
      else if (Stack.obstacle() != "") Stack.obstacle() // before any use of Scala's library
      else if (scheme != "file" && !hasFileSystem(scheme))
        s"Spark's Hadoop has no file system for $scheme://"
      else {
        rehearse()
        ""
      }
    catch { case error: LinkageError => s"the jar does not fit this Spark or Java: $error" }

  private def hasFileSystem(scheme: String) = {
    def configuration = SparkSession.active.sessionState.newHadoopConf()
    Try(FileSystem.getFileSystemClass(scheme, configuration)).isSuccess
  }

  /** Takes one row to bytes and back, so that a missing class or method shows before the job. */
  private def rehearse(): Unit = {
    val schema = Schemas.checked(new StructType().add("x", ArrayType(DoubleType)))
    val row = InternalRow(UnsafeArrayData.fromPrimitiveArray(Array.fill(100)(1.0)))
    val bytes = new Encoded(new Tables(schema).of(Iterator(row), 1).next(), Compression.ZSTD).bytes
    Cells.rows(Trees.table(Stored(new TensorFile(Source(bytes), true)).whole), schema).next()
  }
}
