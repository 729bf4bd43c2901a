package ndbridge.internal.format

import java.io.{IOException, OutputStream}
import java.nio.ByteBuffer
import java.nio.channels.{FileChannel, WritableByteChannel}
import java.nio.file._
import java.nio.file.StandardCopyOption.{ATOMIC_MOVE, REPLACE_EXISTING}
import java.nio.file.StandardOpenOption.{CREATE_NEW, WRITE}
import java.util.UUID
import java.util.concurrent.{Callable, FutureTask}

import ndbridge.internal.Errors._
import ndbridge.internal.Threads
import ndbridge.internal.arrays.Bytes

/** Writes files so that a crash leaves the old bytes or the new. */
object Disk {
  private val Step = 1 << 18

  // A channel would copy each heap buffer into a direct one of its full size, and write it alone.
  private val staging = ThreadLocal.withInitial[ByteBuffer](() => ByteBuffer.allocateDirect(Step))

  def using[R <: AutoCloseable, A](resource: R)(body: R => A): A =
    try body(resource)
    finally resource.close()

  def withHome(path: String): String =
    if (path == "~" || path.startsWith("~/")) sys.props("user.home") + path.tail else path

  def randomName(): String = UUID.randomUUID.toString.replace("-", "")

  /** Writes a new file, and syncs it on another thread. The result waits for that. */
  def create(path: Path, data: Bytes, durable: Boolean): () => Unit =
    createWith(path, durable)(write(data, _))

  private def createWith(path: Path, durable: Boolean)(fill: WritableByteChannel => Unit) = {
    val channel = Files.newByteChannel(path, CREATE_NEW, WRITE)
    try fill(channel)
    catch { case failure: Throwable => using(channel)(_ => throw failure) }
    channel match {
      case file: FileChannel if durable => inBackground(() => using(file)(_.force(true)))
      case _ => using(channel)(_ => () => ())
    }
  }

  private def inBackground(work: Callable[Unit]): () => Unit = {
    val task = new FutureTask(work)
    new Thread(task, "ndbridge-sync").start()
    () => Threads.await(task)
  }

  def write(data: Bytes, stream: OutputStream): Unit = {
    val block = new Array[Byte](math.min(Step.toLong, data.size).toInt)
    for (start <- 0L until data.size by Step.toLong) {
      val length = math.min(Step.toLong, data.size - start).toInt
      data.read(start, block, 0, length)
      stream.write(block, 0, length)
    }
  }

  private def write(data: Bytes, channel: WritableByteChannel): Unit = {
    val block = staging.get
    block.clear()
    def drain(): Unit = {
      block.flip()
      while (block.hasRemaining) channel.write(block)
      block.clear()
    }
    for (buffer <- data.buffers) while (buffer.hasRemaining) {
      val count = math.min(buffer.remaining, block.remaining)
      block.put(Bytes.window(buffer, buffer.position(), buffer.position() + count))
      buffer.position(buffer.position() + count)
      if (!block.hasRemaining) drain()
    }
    drain()
  }

  def syncFolder(folder: Path): Unit =
    if (folder.getFileSystem == FileSystems.getDefault && !scala.util.Properties.isWin)
      try using(FileChannel.open(folder))(_.force(true))
      catch { case refusal: IOException if isUnsupported(refusal) => } // as on a mounted bucket

  /** Whether the file system lacks the operation. Java shows the system's reason only as text. */
  def isUnsupported(refusal: IOException): Boolean =
    Option(refusal.getMessage).exists(
      _.matches("(?s).*(not (permitted|supported|implemented)|Invalid argument|No such device).*")
    )

  /** Replaces a file in one step. Views of the old file stay valid. */
  def replace(path: Path, data: Bytes): Unit = replaceWith(path)(write(data, _))

  def replaceWith(path: Path)(fill: WritableByteChannel => Unit): Unit = storage(s"write $path") {
    val exists = Files.exists(path)
    val target = if (exists) path.toRealPath() else path.toAbsolutePath
    val scratch = target.resolveSibling(s".${randomName()}.tmp")
    if (exists && !Files.isRegularFile(target)) // a device or pipe must not be replaced
      using(Files.newByteChannel(target, WRITE))(fill)
    else
      try {
        createWith(scratch, durable = true)(fill)()
        if (exists && target.getFileSystem.supportedFileAttributeViews.contains("posix"))
          Files.setPosixFilePermissions(scratch, Files.getPosixFilePermissions(target))
        Files.move(scratch, target, ATOMIC_MOVE, REPLACE_EXISTING)
        syncFolder(target.getParent)
      } finally Files.deleteIfExists(scratch)
  }
}
