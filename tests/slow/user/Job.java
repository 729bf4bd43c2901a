import java.util.Map;
import ndbridge.NdDataset;
import org.apache.spark.sql.SparkSession;

/** One action of Spark's and one write of ours, each of which uses Jackson. */
public class Job {
  public static void main(String[] arguments) throws Exception {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      long written = NdDataset.write("rows", Map.of("n", new long[] {1, 2})).rows();
      System.out.println(spark.range(3).count() + " " + written);
    }
  }
}
