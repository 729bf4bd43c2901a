package peer

import java.nio.file.Paths

import ndbridge._

/** Takes an array of over 2 GiB, whose element i has the bits i, through a file and a dataset. */
object Large {
  def main(arguments: Array[String]): Unit = {
    val folder = Paths.get(arguments(0))
    val loaded = NdFile.load(folder.resolve("python.safetensors"))
    val column = NdDataset.write(folder.resolve("dataset"), Map("x" -> loaded))("x").floats()
    for (
      array <- Seq(loaded.floats(), column);
      place <- Seq(0L, (1L << 28) - 1, 1L << 28, array.size - 1)
    )
      assert(java.lang.Float.floatToRawIntBits(array.getFloat(place / 1024, place % 1024)) == place)
    NdFile.save(folder.resolve("scala.safetensors"), column)
  }
}
