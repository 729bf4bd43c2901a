package ndbridge

import java.io.{InputStream, OutputStream}
import java.nio.ByteBuffer
import java.nio.file.{Files, Path}

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, BytesBuilder}
import ndbridge.internal.format.{Disk, Encoded, Signatures, Source}
import ndbridge.internal.stores.{Locate, Store, StoreSettings}
import org.tensorflow.ndarray.NdArray

/** Saves and loads single files, which are safetensors.
  *
  * {{{
  * NdFile.save("model.safetensors", Map("bias" -> Array(0.5f, 1f)))
  * val bias = NdFile.load("model.safetensors").floats("bias")
  * }}}
  *
  * A path that is a `String` may start with `~`, or be a URL. `s3://` needs the module ndbridge-s3.
  */
object NdFile {

  /** Replaces the file in one step, and waits for the disk or the bucket. It throws if the
    * name ends as another format's does, such as `.npy`, which [[NpyFile]] writes.
    *
    * @param value whatever `NdData.of` takes
    * @param options of which `compression` and `storageOption` apply, and any other is refused
    * @throws StoreException if the file cannot be written
    */
  def save(path: String, value: Any, options: WriteOptions): Unit = {
    val (settings, compression) = options.ofFile
    val data = encode(value, compression)
    inBucket(path, settings) match {
      case Some(store) =>
        refuseDataset(store) // which an object of the same name would hide on some servers
        Signatures.checkName(store.location, "NdFile")
        store.replace("", data)
      case None => replace(Locate.checked(toPath(path), settings), data)
    }
  }

  /** Replaces the file with the value, uncompressed. */
  def save(path: Path, value: Any): Unit = save(path, value, Compression.NONE)

  /** Replaces the file with the value, uncompressed. */
  def save(path: String, value: Any): Unit = save(path, value, Compression.NONE)

  /** Writes the value, uncompressed, and leaves the stream open. */
  def save(stream: OutputStream, value: Any): Unit = save(stream, value, Compression.NONE)

  /** Replaces the file with the value, compressed in this way. */
  def save(path: Path, value: Any, compression: Compression): Unit =
    replace(Locate.checked(path), encode(value, compression))

  /** Replaces the file with the value, compressed in this way. */
  def save(path: String, value: Any, compression: Compression): Unit =
    save(path, value, new WriteOptions().compression(compression))

  /** Writes the value, compressed in this way, and leaves the stream open. */
  def save(stream: OutputStream, value: Any, compression: Compression): Unit = {
    val data = encode(value, compression)
    storage("write to the stream")(Disk.write(data, stream))
  }

  /** Saves `NdData.of(array, dtype)`. */
  def save(path: Path, array: NdArray[_], dtype: ElementType): Unit = save(path, array, dtype.name)

  /** Saves `NdData.of(array, dtype)`. */
  def save(path: String, array: NdArray[_], dtype: ElementType): Unit =
    save(path, array, dtype.name)

  /** Saves `NdData.of(array, dtype)`. */
  def save(stream: OutputStream, array: NdArray[_], dtype: ElementType): Unit =
    save(stream, array, dtype.name)

  /** Saves `NdData.of(array, dtype)`. */
  def save(path: Path, array: NdArray[_], dtype: String): Unit = save(path, NdData.of(array, dtype))

  /** Saves `NdData.of(array, dtype)`. */
  def save(path: String, array: NdArray[_], dtype: String): Unit =
    save(path, NdData.of(array, dtype))

  /** Saves `NdData.of(array, dtype)`. */
  def save(stream: OutputStream, array: NdArray[_], dtype: String): Unit =
    save(stream, NdData.of(array, dtype))

  /** Maps an ndbridge file or any safetensors file, and verifies its checksums. One in a bucket is
    * first fetched whole, into `java.io.tmpdir`. A later save does not change the result.
    *
    * @param options of which `storageOption` and `verify` apply, and any other is refused
    * @throws StoreException if the file is missing or cannot be read
    * @throws DamagedException if it is damaged, or of another format
    */
  def load(path: String, options: OpenOptions): NdData = {
    val (settings, verify) = options.ofFile
    inBucket(path, settings).fold(load(toPath(path), settings, verify)) { store =>
      try Store.read(store, "")(read(_, store.location, verify))
      catch { case missing: NotFoundException => refuseDataset(store); throw missing }
    }
  }

  /** Maps the file, and verifies its checksums. */
  def load(path: Path): NdData = load(path, StoreSettings(), verify = true)

  /** Maps or fetches the file, and verifies its checksums. */
  def load(path: String): NdData = load(path, new OpenOptions)

  /** Views the buffer's remaining bytes, which must not change afterwards. */
  def load(buffer: ByteBuffer): NdData = read(Source(Bytes(Seq(buffer))), "", verify = true)

  /** Reads the stream to its end, and leaves it open. */
  def load(stream: InputStream): NdData = read(Source(readAll(stream)), "", verify = true)

  private def load(path: Path, settings: StoreSettings, verify: Boolean): NdData = {
    if (Files.isDirectory(Locate.checked(path, settings)))
      invalid(s"$path is a folder; a dataset opens with NdDataset.open")
    read(Source.open(path), path.toString, verify)
  }

  private def read(source: Source, subject: String, verify: Boolean): NdData =
    try NdData.read(source, subject, verify)
    catch {
      case error: DamagedException =>
        Signatures.suggestReader(source, subject).foreach(advice => error.message += s". $advice")
        throw error
    }

  private def inBucket(url: String, settings: StoreSettings) =
    Locate.s3(url, settings).map { store =>
      if (url.endsWith("/") || store.location.count(_ == '/') < 3)
        invalid(s"${store.location}/ is a folder; add the file's name")
      store
    }

  private def refuseDataset(store: Store): Unit =
    if (Store.holdsDataset(store))
      invalid(s"${store.location} is a dataset, and no file; use NdDataset")

  private def replace(path: Path, data: Bytes): Unit = {
    Signatures.checkName(path.toString, "NdFile")
    Disk.replace(path, data)
  }

  private[ndbridge] def readAll(stream: InputStream): Bytes = storage("read the stream") {
    val (out, block) = (new BytesBuilder, new Array[Byte](1 << 16))
    Iterator.continually(stream.read(block)).takeWhile(_ >= 0).foreach(out.append(block, 0, _))
    out.result()
  }

  private[ndbridge] def toPath(path: String): Path = Locate.toPath(path)

  private def encode(value: Any, compression: Compression): Bytes =
    new Encoded(NdData.toNode(value), compression, NdData.metadataOf(value)).bytes
}
