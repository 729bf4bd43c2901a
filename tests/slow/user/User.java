import java.util.Map;
import ndbridge.Batch;
import ndbridge.NdData;
import ndbridge.NdDataset;
import ndbridge.tensorflow.BatchTensors;

public final class User {
  private User() {}

  public static void main(String[] arguments) {
    NdDataset dataset = NdDataset.write("java", Map.of("n", new long[] {1, 2, 3}));
    NdData column = dataset.get("n");
    System.out.println(dataset.rows() + " " + column.longs().getLong(2));
    for (Batch batch : dataset.batches(2)) {
      try (BatchTensors tensors = new BatchTensors(batch)) {
        System.out.println(tensors.dense("n").shape());
      }
    }
  }
}
