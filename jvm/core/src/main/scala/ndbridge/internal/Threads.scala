package ndbridge.internal

import java.util.concurrent._

/** A pool of daemon threads that end when idle, so that nobody has to close it. */
final class Threads(name: String, count: Int) {
  private val pool = {
    val daemons: ThreadFactory = { task =>
      val thread = new Thread(task, s"ndbridge-$name")
      thread.setDaemon(true)
      thread
    }
    val queue = new LinkedBlockingQueue[Runnable]
    new ThreadPoolExecutor(count, count, 1, TimeUnit.SECONDS, queue, daemons)
  }
  pool.allowCoreThreadTimeOut(true)

  def start[A](work: => A): Future[A] = pool.submit(new Callable[A] { def call(): A = work })

  /** Runs `work` on all items in the pool. At the first failure, what has not begun is given up. */
  def map[A, B](items: Vector[A])(work: A => B): Vector[B] = {
    val results = items.map(item => start(work(item)))
    try results.map(Threads.await(_))
    finally results.foreach(_.cancel(false))
  }
}

object Threads {
  def await[A](result: Future[A]): A =
    try result.get()
    catch { case failure: ExecutionException => throw failure.getCause }
}
