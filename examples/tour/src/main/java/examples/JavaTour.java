package examples;

import java.nio.file.Path;
import java.util.Map;
import ndbridge.CsvFile;
import ndbridge.ElementType;
import ndbridge.IdxFile;
import ndbridge.NdData;
import ndbridge.NpyFile;
import ndbridge.NpzFile;
import ndbridge.spark.NdSpark;
import ndbridge.tensorflow.Tensors;
import ndbridge.tensorflow.TfRecordFile;
import org.apache.spark.sql.SparkSession;
import org.tensorflow.types.TFloat32;

/** Tour.scala, in Java. */
public class JavaTour {
  public static void main(String[] arguments) {
    var folder = Path.of(arguments[0]);
    var spark = SparkSession.builder().getOrCreate();

    var sources =
        Map.of(
            "array", NdData.of(new int[][] {{1, 2, 3}, {4, 5, 6}}),
            "csv", CsvFile.load(folder.resolve("pixels.csv")).get("pixels"),
            "npz", NpzFile.load(folder.resolve("pixels.npz")).get("pixels"),
            "idx", IdxFile.load(folder.resolve("pixels-idx2-ubyte.zip")),
            "tfrecord", TfRecordFile.load(folder.resolve("pixels.tfrecord")).get("pixels"));

    for (var name : sources.keySet()) {
      var array = sources.get(name).cast(ElementType.Float32()).floats();
      try (var tensor = Tensors.dense(array, TFloat32.class)) {
        var frame = NdSpark.toDataFrame(spark, Map.of("features", tensor));
        System.out.println(name + ": " + frame.schema().simpleString());
        var back = NdSpark.toArrays(frame).doubles("features");
        NpyFile.save(folder.resolve("from-" + name + ".npy"), back);
      }
    }
    spark.stop();
  }
}
