package fromjava;

import static org.junit.Assert.assertEquals;

import java.io.ByteArrayInputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import ndbridge.CsvFile;
import ndbridge.CsvOptions;
import ndbridge.ElementType;
import ndbridge.IdxFile;
import ndbridge.NdData;
import ndbridge.NpzFile;
import org.junit.Test;

public class OtherFormatsTest {
  @Test
  public void goesFromIdxThroughNpzAndCsv() throws Exception {
    Path folder = Files.createTempDirectory("ndbridge");
    byte[] idx = {0, 0, 8, 1, 0, 0, 0, 2, 7, 9};
    NdData labels = IdxFile.load(new ByteArrayInputStream(idx));
    NpzFile.save(folder.resolve("x.npz"), Map.of("label", labels));
    var options = new CsvOptions().delimiter(';').header(true).encoding("UTF-16");
    CsvFile.save(folder.resolve("x.csv"), NpzFile.load(folder + "/x.npz"), options);
    var typed = options.dtype("label", ElementType.Int32()).nulls("?").skipRows(0).decimal(',');
    assertEquals(9, CsvFile.load(folder + "/x.csv", typed).ints("label").getInt(1));
  }
}
