package fromjava;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import ndbridge.Batch;
import ndbridge.ConflictException;
import ndbridge.ElementType;
import ndbridge.Layout;
import ndbridge.NdData;
import ndbridge.NdDataset;
import ndbridge.NdFile;
import ndbridge.NdbridgeException;
import ndbridge.OpenOptions;
import ndbridge.SchemaException;
import ndbridge.StoreException;
import ndbridge.Truncate;
import ndbridge.WriteMode;
import ndbridge.WriteOptions;
import org.junit.Test;
import org.tensorflow.ndarray.FloatNdArray;
import org.tensorflow.ndarray.NdArrays;
import org.tensorflow.ndarray.StdArrays;

public class JavaUseTest {
  @Test
  public void opensIteratesAndSaves() throws Exception {
    Path folder = Files.createTempDirectory("ndbridge");
    var x = StdArrays.ndCopyOf(new double[][] {{0, 0}, {1, 10}, {2, 20}});
    var options = new WriteOptions().dtype("x", "float32").shape("x", 2).shardBytes(16);
    NdDataset.write(folder.resolve("data"), Map.of("x", x, "y", NdArrays.vectorOf(5, 6, 7)), options);

    NdDataset dataset = NdDataset.open(folder.resolve("data"), new OpenOptions().version(1));
    float sum = 0;
    for (Batch batch : dataset.batches(2).columns("x").shuffled(7).epoch(1)) {
      assertEquals(List.of("x"), batch.names());
      FloatNdArray rows = batch.floats("x");
      for (long i = 0; i < batch.rows(); i++) {
        assertEquals(batch.rowNumbers().getLong(i), rows.getFloat(i, 0), 0);
        sum += rows.getFloat(i, 1);
      }
    }
    assertEquals(30, sum, 0);

    NdFile.save(folder.resolve("sum.safetensors"), NdArrays.scalarOf(sum));
    assertEquals(30, NdFile.load(folder.resolve("sum.safetensors")).floats().getFloat(), 0);
    assertThrows(NdbridgeException.class, () -> dataset.get("z"));
  }

  @Test
  public void subsets() throws Exception {
    var ids = NdData.ragged(NdArrays.vectorOf(0L, 2L, 2L, 3L), NdArrays.vectorOf(7, 8, 9));
    var table = Map.of("y", NdArrays.vectorOf(5, 6, 7), "ids", ids);
    NdDataset dataset = NdDataset.write(Files.createTempDirectory("ndbridge"), table);
    List<NdDataset> parts = dataset.split(new double[] {0.5, 0.5}, 7, "y");
    assertEquals(3, NdDataset.concat(parts).rows());
    var joined = NdDataset.concat(dataset.filter("y", ">", 6), dataset.subset(new long[] {0}));
    assertEquals(6, joined.statistics("y").mean().getDouble(0), 0);
    assertEquals(List.of(), joined.featureNames("y"));
    assertEquals(8, joined.get("ids").padded(1, 0, Truncate.LEFT).ints().getInt(1, 0));
    var batches = dataset.subset(0, 3).batches(2).streams(2).iterator();
    batches.next();
    assertEquals(2, batches.start());
  }

  @Test
  public void plainValuesViewsAndEpochs() throws Exception {
    Path folder = Files.createTempDirectory("ndbridge");
    var offsets = NdArrays.vectorOf(0L, 1L, 1L);
    NdData x = NdData.sparse(offsets, NdArrays.vectorOf(new long[] {2}), new float[] {7}, 3);
    var ids = List.of(new long[] {1, 2}, new long[] {3});
    NdDataset.write(folder, Map.of("x", x, "ids", ids, "n", new Integer[] {1, null}));

    var options = new OpenOptions().fill("n", -1).layout("x", Layout.DENSE).shape("x", 3, 1);
    NdDataset dataset = NdDataset.open(folder, options);
    assertEquals("list", dataset.schema().get("ids").kind());
    NdData taken = dataset.take(new long[] {1, 0}, "n", "x");
    assertEquals(-1, taken.ints("n").getInt(0));
    assertEquals(7, taken.floats("x").getFloat(1, 2, 0), 0);
    long rows = 0;
    for (Batch batch : dataset.batches(1).shuffled(7).epoch(1).start(1).epochs(3)) {
      rows += batch.rows();
    }
    assertEquals(3, rows);
  }

  @Test
  public void changesPartitions() throws Exception {
    Path folder = Files.createTempDirectory("ndbridge");
    var byDay = new WriteOptions().partitionBy("day");
    NdDataset first = NdDataset.write(folder, Map.of("day", new int[] {1, 2, 3, 4}), byDay);
    assertEquals("create", first.history().get(0).mode());
    assertEquals(List.of(Map.of("day", 2L)), first.subset(1, 2).partitions());
    assertEquals(2, NdDataset.delete(folder, "day", "in", 1, 2).rows());
    assertEquals(2, NdDataset.delete(folder.toString(), "day", "<", 3).version());

    var replace = new WriteOptions().mode(WriteMode.REPLACE);
    var everyDay = replace.replaceWhere("day", ">", 0);
    var guarded = replace.replaceWhere("day", "<", 4).ifVersion(1);
    assertThrows(ConflictException.class, () -> NdDataset.write(folder, List.of(), guarded));
    assertThrows(ConflictException.class, () -> NdDataset.write(folder, first, everyDay));
    NdDataset left = NdDataset.write(folder, List.of(), guarded.replaceWhere("day", ">", 2));
    assertEquals(List.of(Map.of("day", 4L)), left.partitions());
    NdDataset pinned = NdDataset.open(folder, new OpenOptions().version("unused").version(1));
    assertEquals(4, NdDataset.write(folder, pinned, everyDay).rows());
    assertThrows(StoreException.class, () -> NdDataset.open(folder, new OpenOptions().version("v")));
  }

  @Test
  public void typedArguments() throws Exception {
    Path folder = Files.createTempDirectory("ndbridge");
    var x = StdArrays.ndCopyOf(new double[][] {{0, 1}});
    var options = new WriteOptions().mode(WriteMode.APPEND);
    var narrow = options.dtype("x", ElementType.Float32()).layout("x", Layout.SPARSE);
    NdDataset.write(folder, List.of(NdData.of(Map.of("x", NdData.of(x)))), narrow);
    NdData column = NdDataset.write(folder, List.of(Map.of("x", x)), options).get("x");
    assertEquals("sparse float32 2", column.kind() + " " + column.dtype() + " " + column.rows());
    assertThrows(SchemaException.class, () -> NdDataset.write(folder, Map.of("y", x), options));
  }
}
