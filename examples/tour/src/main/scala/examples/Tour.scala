package examples

import java.nio.file.Paths

import scala.util.Using

import ndbridge._
import ndbridge.spark.NdSpark
import ndbridge.tensorflow.{Tensors, TfRecordFile}
import org.apache.spark.sql.SparkSession
import org.tensorflow.types.TFloat32

/** Takes a matrix from each kind of source to an NdArray, a Tensor and a DataFrame, and back.
  *
  * Usage: Tour FOLDER, which holds the files that are named below. The results go there too.
  */
object Tour {
  def main(arguments: Array[String]): Unit = {
    def file(name: String) = Paths.get(arguments(0), name)
    val spark = SparkSession.builder().getOrCreate()

    val sources = Map(
      "array" -> NdData.of(Array(Array(1, 2, 3), Array(4, 5, 6))),
      "csv" -> CsvFile.load(file("pixels.csv"))("pixels"),
      "npz" -> NpzFile.load(file("pixels.npz"))("pixels"),
      "idx" -> IdxFile.load(file("pixels-idx2-ubyte.zip")),
      "tfrecord" -> TfRecordFile.load(file("pixels.tfrecord"))("pixels")
    )

    for ((name, source) <- sources) {
      val array = source.cast(ElementType.Float32).floats()
      Using.resource(Tensors.dense(array, classOf[TFloat32])) { tensor =>
        val frame = NdSpark.toDataFrame(spark, Map("features" -> tensor))
        println(s"$name: ${frame.schema.simpleString}")
        val back = NdSpark.toArrays(frame).doubles("features")
        NpyFile.save(file(s"from-$name.npy"), back)
      }
    }
    spark.stop()
  }
}
