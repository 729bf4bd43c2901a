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

  @Test
  public void aTextInSingleQuotesIsNotGuessed() throws Exception {
    var file = Files.createTempFile("quotes", ".csv");
    var asTheyAre = new CsvOptions().escapeFormulas(false);
    CsvFile.save(file, Map.of("t", new String[] {"'-x'"}), asTheyAre);
    org.junit.Assert.assertThrows(ndbridge.NdbridgeException.class, () -> CsvFile.load(file));
    assertEquals("'-x'", CsvFile.load(file, asTheyAre).strings("t").getObject(0));
    assertEquals("-x'", CsvFile.load(file, asTheyAre.escapeFormulas(true)).strings("t").getObject(0));
  }
}
